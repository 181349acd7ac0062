package cjson

// A checker holds one value against the grammar of JSON. The text may arrive in pieces.
type checker struct {
	outer int // how deep the value itself lies
	next  expectation
	// depth is how many arrays and objects are open. closers has the bracket that ends each, from index 1.
	depth   int
	closers [MaxDepth + 1]byte
}

// An expectation says what must come next.
type expectation int

const (
	aValue expectation = iota
	aKey
	aColon
	firstElement // or the end of an empty array or object
	aSeparator   // a comma, or the end of the array or object
	restOfKey
	restOfString
)

// scanValue checks the value that starts at i and returns its end. depth is how deep it lies.
func scanValue(s string, i, depth int) (end int, err error) {
	switch byteAt(s, i) {
	case '"':
		end, _, err = scanStringRest(s, i+1)
		return end, err
	case '{', '[':
		c := checker{outer: depth}
		return c.scan(s, i, true)
	}
	return scanScalar(s, i)
}

// scan goes on from i, and returns the value's end. With [ErrTruncated] it returns
// where to go on once s is longer. isLast means that s will not be.
//
// Each turn of the loop reads one element: its key if it has one, its value, and what follows that.
// The switch only finds the step at which to begin.
func (c *checker) scan(s string, i int, isLast bool) (end int, err error) {
	for next := c.next; ; {
		switch next {
		case firstElement:
			i = skipSpace(s, i)
			if i == len(s) {
				return c.stop(firstElement, i, ErrTruncated)
			}
			next = c.element()
			if s[i] == c.closers[c.depth] {
				next = aSeparator
			}
			continue
		case aKey:
			i = skipSpace(s, i)
			if byteAt(s, i) != '"' {
				return c.stop(aKey, i, unexpected(s, i))
			}
			i++
			fallthrough
		case restOfKey:
			i = skipPlain(s, i)
			if byteAt(s, i) == '"' {
				i++
			} else if i, _, err = scanStringRest(s, i); err != nil {
				return c.stop(restOfKey, i, err)
			}
			fallthrough
		case aColon:
			i = skipSpace(s, i)
			if byteAt(s, i) != ':' {
				return c.stop(aColon, i, unexpected(s, i))
			}
			i++
			fallthrough
		case aValue:
			i = skipSpace(s, i)
			first := byteAt(s, i)
			if first == '{' || first == '[' {
				if c.outer+c.depth >= MaxDepth {
					return i, errTooDeep(i)
				}
				c.open(first)
				i, next = i+1, firstElement
				continue
			}
			if first != '"' {
				if c.closers[c.depth] == ']' {
					i = skipCounts(s, i)
				}
				if i, err = scanWholeScalar(s, i, isLast); err != nil {
					return c.stop(aValue, i, err)
				}
				break
			}
			i++
			fallthrough
		case restOfString:
			i = skipPlain(s, i)
			if byteAt(s, i) == '"' {
				i++
			} else if i, _, err = scanStringRest(s, i); err != nil {
				return c.stop(restOfString, i, err)
			}
		case aSeparator:
		}

		if c.depth == 0 {
			return i, nil
		}
		i = skipSpace(s, i)
		switch byteAt(s, i) {
		case ',':
			next = c.element()
		case c.closers[c.depth]:
			next = aSeparator
			c.depth--
		default:
			return c.stop(aSeparator, i, unexpected(s, i))
		}
		i++
	}
}

// stop notes what to expect when the scan goes on, and returns i and err.
func (c *checker) stop(next expectation, i int, err error) (int, error) {
	c.next = next
	return i, err
}

// open enters the array or object that starts with that bracket.
func (c *checker) open(bracket byte) {
	c.depth++
	c.closers[c.depth] = bracket + 2 // In ASCII, each closing bracket comes two places after its opening one.
}

// element returns how an element of the innermost array or object starts.
func (c *checker) element() expectation {
	if c.closers[c.depth] == '}' {
		return aKey
	}
	return aValue
}

// skipCounts steps over the elements of a list for as long as each is a count, and the next is a number too.
func skipCounts(s string, i int) int {
	for {
		comma := scanCount(s, i)
		if comma == i {
			return i
		}
		next := skipSpace(s, comma+1)
		if !isDigit(byteAt(s, next)) {
			return i
		}
		i = next
	}
}

// scanWholeScalar is scanScalar for text that may go on. With an error, it returns i.
func scanWholeScalar(s string, i int, isLast bool) (end int, err error) {
	end, err = scanScalar(s, i)
	if err != nil {
		return i, err
	}
	if end == len(s) && !isLast { // More digits may follow.
		return i, ErrTruncated
	}
	return end, nil
}
