package backends

import (
	"crypto/ed25519"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kms"
)

// An AWSStubRig speaks the two KMS calls that signing needs. Unlike MiniStack
// it enforces the limit of 4,096 bytes, and it can be told to fail.
type AWSStubRig struct {
	Rig
	Faults
	KMS *kms.Client
	// Stop ends the server early.
	Stop func()

	private ed25519.PrivateKey
	public  []byte
}

// AWSStub starts the stub. It has one key, whatever name is asked for.
func AWSStub(t testing.TB, seed Seed) *AWSStubRig {
	t.Helper()
	s := &AWSStubRig{private: ed25519.NewKeyFromSeed(seed[:])}
	s.public = spki(t, s.private)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, reply := s.answer(r)
		w.Header().Set("Content-Type", "application/x-amz-json-1.1")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply)
	}))
	t.Cleanup(server.Close)
	s.Stop = server.Close
	s.Rig, s.KMS = awsRig(server.URL)
	return s
}

func (s *AWSStubRig) answer(r *http.Request) (int, map[string]any) {
	const arn = "arn:aws:kms:" + awsRegion + ":111122223333:key/0f3e5c52-7a41-4c0b-9d55-1b2a3c4d5e6f"
	refuse := func(status int, kind string) (int, map[string]any) {
		return status, map[string]any{"__type": kind, "message": "refused by the stub"}
	}
	var request struct {
		KeyID                         string
		MessageType, SigningAlgorithm string
		Message                       []byte
	}
	// Only once the body is read to its end does the server notice a client that has gone.
	if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &request) != nil {
		return refuse(http.StatusBadRequest, "SerializationException")
	}
	if r.Header.Get("X-Amz-Target") == "TrentService.GetPublicKey" {
		return http.StatusOK, map[string]any{"KeyId": arn, "KeySpec": "ECC_NIST_EDWARDS25519", "KeyUsage": "SIGN_VERIFY", "PublicKey": s.public}
	}
	switch fault := s.next(r.Context()); {
	case fault == Deny:
		return refuse(http.StatusBadRequest, "AccessDeniedException")
	case fault == Throttle:
		return refuse(http.StatusBadRequest, "ThrottlingException")
	case fault == Unavailable:
		return refuse(http.StatusInternalServerError, "KeyUnavailableException")
	case fault == EmptyReply:
		return http.StatusOK, map[string]any{}
	case len(request.Message) > 4096, request.KeyID != arn, request.MessageType != "RAW", request.SigningAlgorithm != "ED25519_SHA_512":
		return refuse(http.StatusBadRequest, "ValidationException")
	default:
		return http.StatusOK, map[string]any{"KeyId": arn, "Signature": fault.sign(s.private, request.Message)}
	}
}
