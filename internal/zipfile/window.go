package zipfile

// A Window reads the compressed bytes of members into a buffer that it reuses. One read
// usually does for a member, or for many small ones, where [Archive.Open] takes several for each.
// The zero value is ready for [Window.Reset]. The caller limits the sizes of the members.
type Window struct {
	archive *Archive
	offset  uint64 // of data in the file
	data    []byte
}

// Reset forgets what has been read, and turns to an archive, which may be nil.
func (w *Window) Reset(a *Archive) { *w = Window{archive: a, data: w.data[:0]} }

// likelyEnd is past the member's data, unless its local header has long extra fields.
func (m *Member) likelyEnd() uint64 {
	const likelyExtra = 64 // The directory is at least as long, so this lies within the file.
	return m.offset + uint64(localLen+len(m.Name)+likelyExtra) + m.PackedSize
}

// Follows reports whether m lies just after another member in the file.
func (m *Member) Follows(other *Member) bool {
	return other.offset < m.offset && m.offset <= other.likelyEnd()
}

// Length returns about how much of the file the member takes up.
func (m *Member) Length() uint64 { return m.likelyEnd() - m.offset }

// ReadAhead reads some members at once. Each of them follows the one before.
func (w *Window) ReadAhead(members []*Member) {
	first, last := members[0], members[len(members)-1]
	_, _ = w.read(first.offset, last.likelyEnd()-first.offset) // Reading the member that is at fault repeats any error.
}

// Packed returns a member's compressed bytes, which are good until the window is used again.
func (w *Window) Packed(m *Member) ([]byte, error) {
	stored, err := w.read(m.offset, m.Length())
	if err != nil {
		return nil, err
	}
	start, err := m.dataStart(stored)
	if err != nil {
		return nil, err
	}
	end := start + m.PackedSize
	if end+descriptorLen > uint64(len(stored)) {
		if stored, err = w.read(m.offset, end+descriptorLen); err != nil {
			return nil, err
		}
	}
	if m.flags&hasDescriptor != 0 {
		err = m.checkDescriptor(stored[end:])
	}
	return stored[start:end], err
}

// read returns a stretch of the file, to which it moves the window if need be.
func (w *Window) read(offset, size uint64) (_ []byte, err error) {
	isHeld := offset >= w.offset && offset+size <= w.offset+uint64(len(w.data))
	if !isHeld {
		w.offset = offset
		if w.data, err = w.archive.readAt(w.data, offset, size); err != nil {
			return nil, err
		}
	}
	start := offset - w.offset
	return w.data[start : start+size], nil
}
