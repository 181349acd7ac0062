package score

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// authorize refuses a request that may not have content scored and signed.
func authorize(r *http.Request, token string) *reply {
	if token != "" {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		// Comparing digests hides the token's length as well.
		a, b := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(a[:], b[:]) != 1 {
			return refusal(http.StatusUnauthorized, "unauthorized", "send the service's token as Authorization: Bearer TOKEN")
		}
		return nil
	}

	has := func(header string) bool { return len(r.Header.Values(header)) > 0 }
	var why string
	switch {
	case !isLoopback(r.RemoteAddr):
		why = "comes from another address"
	case !isLoopback(r.Host): // a page whose name was re-pointed at this machine
		why = "names another host"
	case slices.ContainsFunc([]string{"Origin", "Sec-Fetch-Site"}, has): // a browser puts Origin on every POST
		why = "comes from a web page"
	case slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"}, has):
		why = "comes through a proxy"
	default:
		return nil
	}
	return refusal(http.StatusForbidden, "forbidden", "without a token this service scores only for local programs, and the request "+why)
}

// isLoopback reports whether a host, with or without a port, is this machine. It asks no resolver.
func isLoopback(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
