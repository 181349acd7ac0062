// Floor does the least that covering every byte of a log takes, on all cores and in buffers
// that it reuses. It decompresses and hashes each member of a .eval log, or hashes each piece of any other
// file. It parses no JSON and tests no checksum.
package main

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
)

const (
	pieceSize = 256 << 10
	// A member above streamFrom is quicker to stream through the processor's cache than to hold whole.
	streamFrom = 4 << 20
	slack      = 256 << 10 // The zstd decoder is fastest if it has room for a whole block more.
)

type digest = [sha256.Size]byte

// A worker has one core's buffers.
type worker struct {
	decoder       *zstd.Decoder
	packed, plain []byte
}

func main() {
	file := must(os.Open(os.Args[1]))
	size := must(file.Stat()).Size()
	count := int((size + pieceSize - 1) / pieceSize)
	hash := func(w *worker, i int) digest {
		return sha256.Sum256(w.read(io.NewSectionReader(file, int64(i)*pieceSize, pieceSize), min(pieceSize, size-int64(i)*pieceSize)))
	}
	if strings.HasSuffix(file.Name(), ".eval") {
		members := must(zip.NewReader(file, size)).File
		count, hash = len(members), func(w *worker, i int) digest { return w.hashMember(members[i]) }
	}

	digests := make([]digest, count)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			w := &worker{decoder: must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)))}
			for i := int(next.Add(1) - 1); i < count; i = int(next.Add(1) - 1) {
				digests[i] = hash(w, i)
			}
		})
	}
	workers.Wait()
	all := sha256.New()
	for _, d := range digests {
		all.Write(d[:])
	}
	fmt.Printf("%x\n", all.Sum(nil))
}

func (w *worker) read(r io.Reader, size int64) []byte {
	w.packed = slices.Grow(w.packed[:0], int(size))[:size]
	must(io.ReadFull(r, w.packed))
	return w.packed
}

func (w *worker) hashMember(f *zip.File) digest {
	if f.Method != zstd.ZipMethodWinZip {
		log.Fatalf("%s is not compressed with zstd, as Inspect's members are", f.Name)
	}
	raw := must(f.OpenRaw())
	if f.UncompressedSize64 > streamFrom {
		hash := sha256.New()
		must(0, w.decoder.Reset(raw))
		must(w.decoder.WriteTo(hash))
		return digest(hash.Sum(nil))
	}
	w.plain = slices.Grow(w.plain[:0], int(f.UncompressedSize64)+slack)
	return sha256.Sum256(must(w.decoder.DecodeAll(w.read(raw, int64(f.CompressedSize64)), w.plain)))
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
