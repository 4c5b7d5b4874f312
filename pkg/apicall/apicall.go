// Package apicall says which failures of the API server are worth another try.
package apicall

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// backoff gives up after some six seconds.
var backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 7}

// Transient reports whether a request got no answer, or one that says nothing about the request itself.
func Transient(err error) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return err != nil
	}
	code := answer.Status().Code
	if code == http.StatusTooManyRequests {
		return !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
	}
	return code == http.StatusConflict || code >= http.StatusInternalServerError
}

// Retry repeats a request while its failure is transient and none of the final ones, but not for long.
func Retry(ctx context.Context, request func() error, final ...error) error {
	return retry.OnError(backoff, func(err error) bool {
		return ctx.Err() == nil && Transient(err) && !slices.ContainsFunc(final, func(f error) bool { return errors.Is(err, f) })
	}, request)
}
