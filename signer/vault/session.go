package vault

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"
)

// renewalFloor is the shortest wait before a renewal. A command that signs one
// receipt is done by then, and so makes no request that it does not need.
const renewalFloor = time.Second

// A session keeps a working token on a private copy of the caller's client.
type session struct {
	client *api.Client
	owner  *api.Client    // the source of the token when method is nil
	method api.AuthMethod // may be nil

	loggingIn sync.Mutex
	lastLogin atomic.Pointer[error] // a new pointer for each login, to its outcome
	loggedIn  chan struct{}         // tells renew of a new token
}

func newSession(ctx context.Context, owner *api.Client, method api.AuthMethod) (*session, error) {
	client, err := owner.CloneWithHeaders()
	if err != nil {
		return nil, err
	}
	client.ClearToken() // a clone takes its token from the environment
	if client.CheckRetry() == nil {
		client.SetCheckRetry(isTemporary)
	}
	s := &session{client: client, owner: owner, method: method, loggedIn: make(chan struct{}, 1)}
	if method == nil {
		return s, nil
	}
	return s, s.loginOnce(ctx, nil)
}

// followOwner takes over a token that the caller has put on its own client.
func (s *session) followOwner() {
	if token := s.owner.Token(); s.method == nil && token != s.client.Token() {
		s.setToken(token)
	}
}

func (s *session) setToken(token string) {
	s.client.SetToken(token)
	select {
	case s.loggedIn <- struct{}{}:
	default:
	}
}

// call returns the data in the reply to a request, or nil for an empty reply.
// Vault answers an expired token with 403, which earns one new login.
func (s *session) call(ctx context.Context, request func(*api.Logical) (*api.Secret, error)) (map[string]any, error) {
	s.followOwner()
	seen := s.lastLogin.Load()
	secret, err := request(s.client.Logical())
	if s.method != nil && statusOf(err) == http.StatusForbidden {
		if err := s.loginOnce(ctx, seen); err != nil {
			return nil, err
		}
		secret, err = request(s.client.Logical())
	}
	if err != nil || secret == nil {
		return nil, explain(err)
	}
	return secret.Data, nil
}

// loginOnce logs in, or shares the outcome of a login made since the one seen.
// Vault locks a role out after a few failures, so requests must not each try.
func (s *session) loginOnce(ctx context.Context, seen *error) error {
	s.loggingIn.Lock()
	defer s.loggingIn.Unlock()
	if last := s.lastLogin.Load(); last != seen {
		return *last
	}
	err := s.login(ctx)
	if err == nil || ctx.Err() == nil { // one caller's impatience is not the others' failure
		s.lastLogin.Store(&err)
	}
	return err
}

func (s *session) login(ctx context.Context) error {
	secret, err := s.method.Login(ctx, s.client)
	if err != nil {
		return fmt.Errorf("logging in: %w", explain(err))
	}
	if secret == nil || secret.Auth == nil || secret.Auth.ClientToken == "" {
		return errNoToken
	}
	s.setToken(secret.Auth.ClientToken)
	return nil
}

// renew extends the token at half its remaining life until ctx ends, because
// hours can pass between two receipts. Its failures surface on the next signature.
func (s *session) renew(ctx context.Context) {
	for wait := renewalFloor; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.loggedIn:
			wait = renewalFloor
			continue
		case <-time.After(wait):
		}
		s.followOwner()
		secret, err := s.client.Auth().Token().RenewSelfWithContext(ctx, 0)
		switch status := statusOf(err); {
		case err == nil && secret != nil && secret.Auth != nil && secret.Auth.LeaseDuration > 0:
			wait = max(time.Duration(secret.Auth.LeaseDuration)*time.Second/2, renewalFloor)
		case err == nil, status == http.StatusBadRequest, status == http.StatusForbidden:
			wait = math.MaxInt64 // this token cannot be renewed; the next one may be
		default:
			wait = max(wait/2, 5*renewalFloor)
		}
	}
}
