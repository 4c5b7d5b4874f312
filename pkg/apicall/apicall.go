// Package apicall says which failures of the API server are worth another try.
package apicall

import (
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// Briefly is the timeout for a caller that loses little by giving up.
	Briefly time.Duration = 5 * time.Second
	// Forever is the timeout for a caller that cannot go on without an answer.
	Forever time.Duration = math.MaxInt64
)

var backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 3 * time.Second, Steps: math.MaxInt}

// Transient reports whether a request got no answer, or one that says nothing about the request itself.
func Transient(err error) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return err != nil
	}
	switch code := answer.Status().Code; code {
	case http.StatusTooManyRequests:
		return !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
	case http.StatusConflict, http.StatusUnauthorized: // A server that cannot look a token up rejects it.
		return true
	default:
		return code >= http.StatusInternalServerError
	}
}

// Retry repeats a request with backoff, while again returns true for its error.
// It returns the last error once the timeout has passed or the context has ended.
func Retry(ctx context.Context, timeout time.Duration, again func(error) bool, request func() error) error {
	for began, delay := time.Now(), backoff; ; {
		err := request()
		if err == nil || !again(err) || time.Since(began) >= timeout {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delay.Step()):
		}
	}
}
