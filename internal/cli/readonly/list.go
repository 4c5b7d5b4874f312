package readonly

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
)

type list struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

func (t transport) list(r request) (*http.Response, error) {
	overlay := t.Imagined[r.resource]
	if len(overlay) > 0 {
		query := r.URL.Query()
		query.Del("limit")
		r.URL.RawQuery = query.Encode()
		r.Header.Set("Accept", runtime.ContentTypeJSON)
	}
	resp, err := t.listWidest(r)
	if err != nil {
		return nil, err
	}
	var found list
	switch code := resp.StatusCode; {
	case code == http.StatusOK && len(overlay) > 0:
		if err := errors.Join(json.NewDecoder(resp.Body).Decode(&found), resp.Body.Close()); err != nil {
			return nil, err
		}
	case code == http.StatusOK, code == http.StatusGone, code == http.StatusTooManyRequests: // The client asks again.
		return resp, nil
	default:
		status := statusOf(resp, r)
		if t.required && code >= http.StatusInternalServerError {
			t.fail(status)
		}
		if code != http.StatusNotFound {
			t.markUnreadable(r.resource.GroupResource(), Unreadable{Err: status})
		}
		if !t.required && len(overlay) == 0 {
			return respond(r.Request, code, status.ErrStatus)
		}
	}
	if err := t.applyOverlay(&found, r); err != nil {
		return nil, err
	}
	return respond(r.Request, http.StatusOK, found)
}

// listWidest lists in all namespaces, or else in one.
func (t transport) listWidest(r request) (*http.Response, error) {
	if t.Narrow {
		return t.next.RoundTrip(r.narrowed())
	}
	resp, err := t.next.RoundTrip(r.Request)
	if err != nil || resp.StatusCode != http.StatusForbidden || t.Namespace == "" {
		return resp, err
	}
	refusal := statusOf(resp, r)
	if resp, err = t.next.RoundTrip(r.narrowed()); err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		t.markUnreadable(r.resource.GroupResource(), Unreadable{Elsewhere: true, Err: refusal})
		return resp, nil
	}
	_ = resp.Body.Close() // The resource may have no namespaces; the first refusal says more.
	return respond(r.Request, http.StatusForbidden, refusal.ErrStatus)
}

// applyOverlay adds Options.Imagined to a list, and drops the real objects that they replace.
func (v *View) applyOverlay(into *list, r request) error {
	names := sets.New[cache.ObjectName]()
	var added []json.RawMessage
	for _, object := range v.Imagined[r.resource] {
		data, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		names.Insert(cache.MetaObjectToName(object))
		added = append(added, data)
		into.APIVersion, into.Kind = object.GetAPIVersion(), object.GetKind()+"List"
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	into.Items = slices.DeleteFunc(into.Items, func(item json.RawMessage) bool {
		var object metav1.PartialObjectMetadata
		if json.Unmarshal(item, &object) != nil || !names.Has(cache.MetaObjectToName(&object)) {
			return false
		}
		v.replaced.Insert(object.UID)
		return true
	})
	into.Items = append(into.Items, added...)
	return nil
}

// statusOf consumes a response that is an error.
func statusOf(resp *http.Response, r request) *apierrors.StatusError {
	body, _ := io.ReadAll(resp.Body) // The code alone will do.
	_ = resp.Body.Close()
	err := apierrors.NewGenericServerResponse(resp.StatusCode, "list", r.resource.GroupResource(), "", "", 0, false)
	if object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); object != nil {
		if status, ok := object.(*metav1.Status); ok {
			err.ErrStatus = *status
		}
	}
	err.ErrStatus.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return err
}

func respond[T list | metav1.Status](req *http.Request, code int, body T) (*http.Response, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return response(req, code, io.NopCloser(bytes.NewReader(data))), nil
}

func response(req *http.Request, code int, body io.ReadCloser) *http.Response {
	return &http.Response{Request: req, StatusCode: code, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: body}
}
