//go:build cgo

package backends

const hasCgo = true
