package gcpkms

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const maxAttempts = 5

var errDamaged = errors.New("damaged in transit")

func checksum(data []byte) *wrapperspb.Int64Value {
	return wrapperspb.Int64(int64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))))
}

func (k keyVersion) checkReply(name string, payload []byte, crc *wrapperspb.Int64Value) error {
	if name != k.name {
		return fmt.Errorf("%w: the reply is for %q", errDamaged, name)
	}
	if crc == nil || crc.GetValue() != checksum(payload).GetValue() {
		return fmt.Errorf("%w: the reply fails its CRC32C", errDamaged)
	}
	return nil
}

// retry repeats a call that failed for a temporary reason. The call must pass
// once to the client, whose own policy never retries a spent quota, and retries
// an outage until the deadline, which hides the cause.
func retry(ctx context.Context, call func(ctx context.Context, once gax.CallOption) error) error {
	backoff := gax.Backoff{Initial: 200 * time.Millisecond, Max: 2 * time.Second, Multiplier: 2}
	for attempt := 1; ; attempt++ {
		err := call(ctx, gax.WithRetry(nil))
		if attempt == maxAttempts || !isTemporary(err) || gax.Sleep(ctx, backoff.Pause()) != nil {
			return err
		}
	}
}

func isTemporary(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted:
		return true
	case codes.InvalidArgument: // how the service reports a request that fails its CRC32C
		return strings.Contains(err.Error(), "checksum")
	default:
		return errors.Is(err, errDamaged)
	}
}
