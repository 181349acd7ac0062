//go:build linux

package main

import (
	"archive/zip"
	"bufio"
	"bytes"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// This file has the means of writing logs that no harness would.

// full is about how many bytes the large part of a shape has.
const full = 99_000_000

// A shape is a log that is large in one way.
type shape struct {
	name string
	// write fills an empty folder, and returns the path to give to the command.
	write func(dir string) string
	// isHonest means that a real log could be as large in this way, so it must not be refused.
	isHonest bool
}

// numbered returns count copies of item with commas between them. Each has its own number in place of every #.
func numbered(item string, count int) string {
	return joinNumbered(item, ",", func(n, _ int) bool { return n <= count })
}

// upTo is numbered for as many copies as fit in size bytes.
func upTo(item string, size int) string {
	return joinNumbered(item, ",", func(_, written int) bool { return written+len(item) < size })
}

// many is numbered for as many copies as make a shape full.
func many(item string) string { return upTo(item, full) }

// lines is many for JSON Lines.
func lines(item string) string {
	return joinNumbered(item, "\n", func(_, written int) bool { return written+len(item) < full })
}

func joinNumbered(item, separator string, more func(n, written int) bool) string {
	var out strings.Builder
	pieces := strings.Split(item, "#")
	for n := 1; more(n, out.Len()); n++ {
		if n > 1 {
			out.WriteString(separator)
		}
		for i, piece := range pieces {
			if i > 0 {
				out.WriteString(strconv.Itoa(n))
			}
			out.WriteString(piece)
		}
	}
	return out.String()
}

// shuffled puts items in a random order, which is the same in every run.
func shuffled[T any](items []T) []T {
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// long returns a JSON string that makes a shape full.
func long(unit string) string { return `"` + strings.Repeat(unit, full/len(unit)) + `"` }

// nested puts a value 900 objects deep, each with its keys out of order.
func nested(value string) string {
	return strings.Repeat(`{"b":`, 900) + value + strings.Repeat(`,"a":0}`, 900)
}

// fillIn replaces each $NAME of a template, by pairs of names and values, and drops the others.
func fillIn(template string, pairs ...string) string {
	for _, name := range []string{"$TOP", "$EVAL", "$IDS", "$RESULTS", "$SCORES", "$SAMPLE", "$GRADE"} {
		pairs = append(pairs, name, "")
	}
	return strings.NewReplacer(pairs...).Replace(template)
}

// writeFiles writes pairs of names and contents, and returns the path of the first.
func writeFiles(dir string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(pairs[i+1]), 0o644))
	}
	return filepath.Join(dir, pairs[0])
}

var zstdEncoder = must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(2<<20)))

// writeArchive writes pairs of names and contents as Inspect does, with zstd.
func writeArchive(path string, pairs ...string) string {
	file := must(os.Create(path))
	buffered := bufio.NewWriter(file)
	archive := zip.NewWriter(buffered)
	for i := 0; i < len(pairs); i += 2 {
		data := []byte(pairs[i+1])
		packed := zstdEncoder.EncodeAll(data, nil)
		header := &zip.FileHeader{
			Name: pairs[i], Method: zstd.ZipMethodWinZip, CRC32: crc32.ChecksumIEEE(data),
			CompressedSize64: uint64(len(packed)), UncompressedSize64: uint64(len(data)),
		}
		must(bytes.NewReader(packed).WriteTo(must(archive.CreateRaw(header))))
	}
	check(archive.Close())
	check(buffered.Flush())
	check(file.Close())
	return path
}
