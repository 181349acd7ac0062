package reason_test

import (
	"errors"
	"fmt"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/reason"
)

func Example() {
	_, err := receipt.ParseUnverified([]byte(`{"schema": "csoai.inspect-receipt/9"}`))
	fmt.Println(errors.Is(err, reason.UnknownSchema), reason.Of(err))
	// Output: true unknown_schema
}
