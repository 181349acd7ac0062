package location

import "strings"

// chainSeparator joins the links of a chain of URLs in Python's fsspec, as in
// zip://x.csv::https://host/data.zip.
const chainSeparator = "::"

// WithoutCredentials returns a URL without its user name, password, query and
// fragment. It also takes a chain of URLs, and the user@host:path of scp and git.
// A local path stays as it is.
//
// People paste secrets into URLs unescaped, and a URL parser then takes a part of
// the password for the host or the path. So where the text can be read in two
// ways, only what is harmless in both is kept.
func WithoutCredentials(location string) string {
	if !strings.ContainsAny(location, "@?#;&=") { // Every form of credential has one of these.
		return location
	}
	// A database's connection string has its settings as words, as in host=db password=secret.
	if found := secretSetting().FindStringIndex(location); found != nil && !strings.Contains(location[:found[0]], "://") {
		return WithoutCredentials(strings.TrimSpace(location[:found[0]]))
	}
	if !strings.ContainsAny(location, "@?#;&") {
		return location
	}
	links, last := cutPlainLinks(location)
	if scheme, rest, isURL := cutScheme(last); isURL {
		return links + scheme + "://" + urlWithoutCredentials(strings.ToLower(scheme), rest)
	}
	if localPath().MatchString(last) && !strings.Contains(last, "://") {
		return links + last
	}
	if looksRemote(last) || domainFirst().MatchString(last) {
		return links + hostAndPath(last, afterLastAt)
	}
	return links + withoutNamedParameters(last)
}

var (
	// urlScheme wants two letters or more, because C://x is on a Windows drive.
	urlScheme = pattern(`^\s*(jdbc:)?[A-Za-z][\w+.-]+://`)
	// plainLinks matches the links that start a chain and take no credentials: a bare
	// protocol such as simplecache, or a member of an archive.
	plainLinks = pattern(`^([a-z]+::|(zip|tar|libarchive|gzip|bz2|xz|lz4|zstd|dir)://[^:]*::)+`)
	// localPath matches the start of /x, ./x, ../x, ~/x and C:\x, but not of //user:password@host.
	localPath = pattern(`^(/[^/]|(\.|\.\.|~|[A-Za-z]:)[/\\])`)
	// userAtDomain matches the start of token@example.org/x.
	userAtDomain = pattern(`^(//)?[^/]*@[\w.-]+\.[A-Za-z]{2,}/`)
	// domainFirst matches example.org/x?y, which is a URL that lacks its scheme.
	domainFirst = pattern(`^[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}(:[0-9]+)?/[^@]*\?[^@]*$`)
	// secretSetting matches where a connection string's first credential starts.
	secretSetting = pattern(`(?i)(^|\s)(user|uid|pwd|\w*(password|token|secret))\s*=`)
	// namedParameter matches where a parameter starts in text that may also hold these marks by chance.
	namedParameter = pattern(`[?#;&][^/]*=`)
	// parameter matches where a URL's query, fragment or ;name=value starts.
	parameter = pattern(`[?#]|[;&][\w.-]+=`)
	// hostFirst matches text that starts with a host and perhaps a port.
	hostFirst = pattern(`^(\[[^\]]*\]|[^:/?#]*)(:[0-9]*)?([/?#]|$)`)
	// atHost matches an @ that may be followed by a host. No host's name has & or = in it.
	atHost = pattern(`@[^@&=/?#;]*([/?#;]|$)`)
	// huggingFaceRevision matches datasets/ORG/NAME@REVISION/FILE, at the start or after credentials.
	huggingFaceRevision = pattern(`(?:^|@)((?:datasets|spaces)/[\w.-]+(?:/[\w.-]+)?@[^@]*)$`)
	// azureContainer matches CONTAINER@ACCOUNT/FILE. Unlike a key, a container's name has no capitals.
	azureContainer = pattern(`^[a-z0-9$][a-z0-9-]{0,62}@[^@]*$`)
)

// cutScheme splits a URL around its "://".
func cutScheme(location string) (scheme, rest string, isURL bool) {
	if !urlScheme().MatchString(location) {
		return "", "", false
	}
	return strings.Cut(location, "://")
}

func isFileScheme(scheme string) bool {
	scheme = strings.ToLower(scheme)
	return strings.HasSuffix(scheme, "file") || strings.HasSuffix(scheme, "local")
}

// cutPlainLinks splits a chain of URLs before the first link that may hold a credential.
func cutPlainLinks(location string) (links, rest string) {
	links = plainLinks().FindString(location)
	rest = location[len(links):]
	// The two colons end no link in user::password@host:path.
	isLocal := localPath().MatchString(rest) && !strings.Contains(rest, "@")
	if isLocal || urlScheme().MatchString(rest) {
		return links, rest
	}
	return "", location
}

// looksRemote tells user@host:path and user:password@host/path from a name such as org/name@revision.
func looksRemote(location string) bool {
	hasBoth := strings.Contains(location, "@") && strings.Contains(location, ":")
	return hasBoth || userAtDomain().MatchString(location)
}

// urlWithoutCredentials takes what follows a URL's "://". A few schemes have a use of their own for @.
func urlWithoutCredentials(scheme, rest string) string {
	switch scheme {
	case "hf":
		return hostAndPath(rest, keepingRevision)
	case "abfs", "abfss", "az", "wasb", "wasbs":
		return hostAndPath(rest, keepingContainer)
	}
	if isFileScheme(scheme) && strings.HasPrefix(rest, "/") {
		return withoutNamedParameters(rest)
	}
	return hostAndPath(rest, afterLastAt)
}

// hostAndPath drops the parameters from the end of a URL with no scheme, and has
// dropUser drop the credentials from its start.
func hostAndPath(rest string, dropUser func(string) string) string {
	// In user:pass#word@host the text cannot start with a host, so its # starts no fragment.
	user, afterUser, hasAt := strings.Cut(rest, "@")
	if hasAt && !hostFirst().MatchString(rest) && !strings.ContainsAny(user, "/=") {
		rest = "@" + afterUser
	}
	found := parameter().FindStringIndex(rest)
	if found == nil {
		return dropUser(rest)
	}
	// In a?b@c, either a?b is a password or b@c is a query, so no part is safe to keep.
	if atHost().MatchString(rest[found[0]:]) {
		return ""
	}
	return dropUser(rest[:found[0]])
}

// afterLastAt takes everything up to the last @ for credentials, since a password may hold @ and /.
func afterLastAt(s string) string { return s[strings.LastIndexByte(s, '@')+1:] }

func keepingRevision(s string) string {
	if found := huggingFaceRevision().FindStringSubmatch(s); found != nil {
		return found[1]
	}
	return afterLastAt(s)
}

func keepingContainer(s string) string {
	if azureContainer().MatchString(s) {
		return s
	}
	return afterLastAt(s)
}

// withoutNamedParameters drops the end of x.csv?token=T, and leaves what?.csv alone.
func withoutNamedParameters(s string) string {
	if found := namedParameter().FindStringIndex(s); found != nil {
		return s[:found[0]]
	}
	return s
}
