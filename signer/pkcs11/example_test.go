package pkcs11_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/inspect-receipts/receipt/signer/pkcs11"
)

func ExampleNew() {
	key, err := pkcs11.New(context.Background(), pkcs11.Config{
		Module: "/usr/lib/softhsm/libsofthsm2.so",
		Token:  "lab",
		Label:  "receipts",
		PIN:    os.Getenv("HSM_PIN"),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer key.Close()
	fmt.Printf("%v has the public key %x\n", key, key.Public())
}
