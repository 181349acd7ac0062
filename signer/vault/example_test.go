package vault_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hashicorp/vault/api"

	"github.com/inspect-receipts/receipt/signer/vault"
)

func ExampleNew() {
	client, err := api.NewClient(nil) // reads VAULT_ADDR and the TLS variables
	if err != nil {
		log.Fatal(err)
	}
	key, err := vault.New(context.Background(), client, "receipts", &vault.Options{
		Login: vault.Kubernetes{Role: "eval-runner"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer key.Close()
	fmt.Printf("%v has the public key %x\n", key, key.Public())
}
