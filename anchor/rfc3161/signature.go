package rfc3161

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" // the hashes that a token may name
	_ "crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"

	"github.com/notaryproject/tspclient-go"
)

// checkSignature returns the certificate in the token that signed it.
//
// SignedToken.Verify cannot do this. It gives no answer on the signature until a
// root is trusted, and it refuses tokens that name their certificate as RFC 3161
// itself prescribes, which is OpenSSL's default.
func checkSignature(t *tspclient.SignedToken) (*x509.Certificate, error) {
	if len(t.SignerInfos) != 1 {
		return nil, errors.New("the token must have exactly one signature")
	}
	signer := t.SignerInfos[0]
	attributes := signer.SignedAttributes
	cert, err := namedCertificate(attributes.Get, t.Certificates)
	if err != nil {
		return nil, err
	}
	if id := signer.SignerIdentifier; signer.Version != 1 || !bytes.Equal(id.Issuer.FullBytes, cert.RawIssuer) || id.SerialNumber.Cmp(cert.SerialNumber) != 0 {
		return nil, errors.New("the token's signer is not the certificate that it names")
	}
	hash := hashOf(signer.DigestAlgorithm)
	algorithm := signatureAlgorithm(signer.SignatureAlgorithm, hash)
	if algorithm == x509.UnknownSignatureAlgorithm {
		return nil, fmt.Errorf("the token is signed with %.40s and %.40s, not RSA or ECDSA with SHA-256, SHA-384 or SHA-512",
			signer.SignatureAlgorithm.Algorithm, signer.DigestAlgorithm.Algorithm)
	}

	var contentType asn1.ObjectIdentifier
	var contentDigest []byte
	if attributes.Get(pkcs9(3), &contentType) != nil || !contentType.Equal(t.ContentType) ||
		attributes.Get(pkcs9(4), &contentDigest) != nil || !bytes.Equal(contentDigest, sum(hash, t.Content)) {
		return nil, errors.New("the token's content is not what was signed")
	}
	message, err := asn1.MarshalWithParams(attributes, "set")
	if err != nil || cert.CheckSignature(algorithm, message, signer.Signature) != nil {
		return nil, errors.New("the token's signature does not hold")
	}
	return cert, nil
}

// namedCertificate finds the certificate whose hash is signed, in a
// SigningCertificateV2 attribute (RFC 5816) or else a SigningCertificate.
func namedCertificate(attribute func(asn1.ObjectIdentifier, any) error, certs []*x509.Certificate) (*x509.Certificate, error) {
	var named struct {
		IDs []struct {
			Algorithm pkix.AlgorithmIdentifier `asn1:"optional"`
			Hash      []byte
		}
	}
	hash := crypto.SHA256
	err := attribute(pkcs9(16, 2, 47), &named)
	if err != nil {
		hash, err = crypto.SHA1, attribute(pkcs9(16, 2, 12), &named)
	}
	if err != nil || len(named.IDs) == 0 {
		return nil, errors.New("the token does not name its authority's certificate")
	}
	id := named.IDs[0]
	if id.Algorithm.Algorithm != nil {
		hash = hashOf(id.Algorithm)
	}
	for _, cert := range certs {
		if hash != 0 && bytes.Equal(id.Hash, sum(hash, cert.Raw)) {
			return cert, nil
		}
	}
	return nil, errors.New("the token does not carry its authority's certificate")
}

func pkcs9(arcs ...int) asn1.ObjectIdentifier {
	return append(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9}, arcs...)
}

// hashOf returns 0 for a hash that is not accepted.
func hashOf(id pkix.AlgorithmIdentifier) crypto.Hash {
	return map[string]crypto.Hash{
		"2.16.840.1.101.3.4.2.1": crypto.SHA256,
		"2.16.840.1.101.3.4.2.2": crypto.SHA384,
		"2.16.840.1.101.3.4.2.3": crypto.SHA512,
	}[id.Algorithm.String()]
}

func signatureAlgorithm(id pkix.AlgorithmIdentifier, hash crypto.Hash) x509.SignatureAlgorithm {
	type byHash = map[crypto.Hash]x509.SignatureAlgorithm
	return map[string]byHash{
		"1.2.840.113549.1.1.1":  {crypto.SHA256: x509.SHA256WithRSA, crypto.SHA384: x509.SHA384WithRSA, crypto.SHA512: x509.SHA512WithRSA},
		"1.2.840.113549.1.1.10": {crypto.SHA256: x509.SHA256WithRSAPSS, crypto.SHA384: x509.SHA384WithRSAPSS, crypto.SHA512: x509.SHA512WithRSAPSS},
		"1.2.840.113549.1.1.11": {crypto.SHA256: x509.SHA256WithRSA},
		"1.2.840.113549.1.1.12": {crypto.SHA384: x509.SHA384WithRSA},
		"1.2.840.113549.1.1.13": {crypto.SHA512: x509.SHA512WithRSA},
		"1.2.840.10045.4.3.2":   {crypto.SHA256: x509.ECDSAWithSHA256},
		"1.2.840.10045.4.3.3":   {crypto.SHA384: x509.ECDSAWithSHA384},
		"1.2.840.10045.4.3.4":   {crypto.SHA512: x509.ECDSAWithSHA512},
	}[id.Algorithm.String()][hash]
}

func sum(hash crypto.Hash, data []byte) []byte {
	h := hash.New()
	h.Write(data)
	return h.Sum(nil)
}
