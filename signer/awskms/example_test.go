package awskms_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/inspect-receipts/receipt/signer/awskms"
)

func ExampleNew() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	key, err := awskms.New(ctx, kms.NewFromConfig(cfg), "alias/receipts")
	if err != nil {
		log.Fatal(err)
	}
	defer key.Close()
	fmt.Printf("%v has the public key %x\n", key, key.Public())
}
