// Package moment compares times that may be unset, as a key's revocation and expiry are.
package moment

import "time"

// Earliest returns the earlier of two times, passing over a zero one.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
