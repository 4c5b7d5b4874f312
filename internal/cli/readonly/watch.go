package readonly

import (
	"context"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (t transport) watch(r request) (*http.Response, error) {
	// A reflector that cannot have its list streamed falls back to a plain one.
	if r.URL.Query().Has("sendInitialEvents") {
		return respond(r.Request, http.StatusBadRequest, apierrors.NewBadRequest("list first").ErrStatus)
	}
	unread, refused := t.Unreadable()[r.resource.GroupResource()]
	if !t.Follow || refused && !unread.Elsewhere {
		return idleWatch(r.Request), nil
	}
	req := r.Request
	if t.Narrow || unread.Elsewhere {
		req = r.narrowed()
	}
	resp, err := t.next.RoundTrip(req)
	if err == nil && (resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusUnauthorized) {
		// What was listed would go stale unseen.
		t.fail(statusOf(resp, r))
		return idleWatch(r.Request), nil
	}
	return resp, err
}

// idleWatch is a watch on which nothing happens.
func idleWatch(req *http.Request) *http.Response {
	body, feed := io.Pipe()
	context.AfterFunc(req.Context(), func() { _ = feed.Close() })
	return response(req, http.StatusOK, body)
}
