package gcpkms_test

import (
	"context"
	"fmt"
	"log"

	"github.com/inspect-receipts/receipt/signer/gcpkms"
)

func ExampleDial() {
	key, err := gcpkms.Dial(context.Background(),
		"projects/lab/locations/global/keyRings/evals/cryptoKeys/receipts/cryptoKeyVersions/1")
	if err != nil {
		log.Fatal(err)
	}
	defer key.Close()
	fmt.Printf("%v has the public key %x\n", key, key.Public())
}
