package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"testing"
)

func TestRegeneratingChangesNothing(t *testing.T) {
	committed := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("../vectors.jsonl.gz")))))))
	if !bytes.Equal(generate(), committed) {
		t.Fatal("the vectors are not what the generator writes; run go generate ./internal/conformance")
	}
}
