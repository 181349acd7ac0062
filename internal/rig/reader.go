package rig

import "io"

// A CountedReader counts the reads that it passes on. It is not safe for concurrent use.
type CountedReader struct {
	io.ReaderAt
	Reads int
}

// ReadAt implements [io.ReaderAt].
func (r *CountedReader) ReadAt(p []byte, offset int64) (int, error) {
	r.Reads++
	return r.ReaderAt.ReadAt(p, offset)
}
