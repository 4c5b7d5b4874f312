// Package replay runs the jobs of a trace through the scheduler's state machine and searches, on a virtual clock.
package replay

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSeconds is about 60 years, so that a Unix time will do.
const maxSeconds = 2e9

// Job is one line of a trace.
type Job struct {
	ID string
	// User is empty if the trace names none.
	User string
	GPUs int64
	// Submit counts from the trace's own zero. Estimate is the user's, or zero.
	Submit, Runtime, Estimate time.Duration
}

// Trace is the jobs that can be replayed, in the order of their lines.
type Trace struct {
	Jobs []Job
	// Empty is how many are left out because they have no runtime or no GPU.
	Empty int
}

func readText(r io.Reader) ([]byte, error) {
	return io.ReadAll(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
}

// ReadTrace reads CSV if the first line that is no comment has a comma, and else the Standard Workload Format.
func ReadTrace(r io.Reader) (Trace, error) {
	text, err := readText(r)
	if err != nil {
		return Trace{}, err
	}
	var t Trace
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == ';' || line[0] == '#' {
			continue
		}
		if bytes.ContainsRune(line, ',') {
			err = t.readCSV(text)
		} else {
			err = t.readSWF(string(text))
		}
		break
	}
	if err == nil && len(t.Jobs) == 0 {
		err = errors.New("has no job with a runtime and a size")
	}
	return t, err
}

// add ends a job at its estimate, as the system that it ran on would have.
func (t *Trace) add(j Job) {
	if j.Runtime <= 0 || j.GPUs <= 0 {
		t.Empty++
		return
	}
	if j.Estimate = max(j.Estimate, 0); j.Estimate > 0 {
		j.Runtime = min(j.Runtime, j.Estimate)
	}
	t.Jobs = append(t.Jobs, j)
}

// record reads the fields of a line, and keeps the first error.
type record struct {
	fields []string
	err    error
}

func (r *record) number(field int, name string) float64 {
	n, err := strconv.ParseFloat(strings.TrimSpace(r.fields[field]), 64)
	if err != nil || math.IsNaN(n) || math.Abs(n) > maxSeconds {
		r.err = cmp.Or(r.err, fmt.Errorf("%s is %.40q, not a number of at most %.0f", name, r.fields[field], maxSeconds))
		return 0
	}
	return n
}

func (r *record) seconds(field int, name string) time.Duration {
	return time.Duration(math.Round(r.number(field, name))) * time.Second
}

func (r *record) nonNegative(field int, name string) time.Duration {
	at := r.seconds(field, name)
	if at < 0 {
		r.err = cmp.Or(r.err, fmt.Errorf("%s is negative", name))
	}
	return at
}

// count rounds up, since a job that asks for part of a GPU gets all of it.
func (r *record) count(field int, name string) int64 { return int64(math.Ceil(r.number(field, name))) }

func (r *record) gpus(field int, name string) int64 {
	r.nonNegative(field, name)
	return r.count(field, name)
}

// The fields of the Standard Workload Format, counted from 0.
const (
	swfJob, swfSubmit, swfRuntime, swfGiven, swfAsked, swfEstimate, swfUser = 0, 1, 3, 4, 7, 8, 11
	swfFields                                                               = 18
)

func (t *Trace) readSWF(text string) error {
	for i, line := range strings.Split(text, "\n") {
		r := record{fields: strings.Fields(line)}
		if len(r.fields) == 0 || strings.ContainsAny(r.fields[0][:1], ";#") {
			continue
		}
		if len(r.fields) <= swfUser {
			return fmt.Errorf("line %d: has %d fields; the Standard Workload Format has %d", i+1, len(r.fields), swfFields)
		}
		j := Job{
			ID: r.fields[swfJob], User: r.fields[swfUser], Submit: r.nonNegative(swfSubmit, "the submit time"), Runtime: r.seconds(swfRuntime, "the runtime"),
			GPUs:     max(r.count(swfGiven, "the number of processors given"), r.count(swfAsked, "the number of processors asked for")),
			Estimate: r.seconds(swfEstimate, "the estimate"),
		}
		if r.err != nil {
			return fmt.Errorf("line %d: %w", i+1, r.err)
		}
		t.add(j)
	}
	return nil
}

var (
	itpColumns = []string{"job_id", "submission_time", "duration", "num_gpu"}
	ownColumns = []string{"job", "submit", "start", "end", "gpus"}
)

func (t *Trace) readCSV(text []byte) error {
	var read func(r *record) Job
	return eachRow(text, func(header []string) error {
		if at, ok := indexesOf(itpColumns, header); ok {
			read = func(r *record) Job {
				return Job{ID: r.fields[at[0]], Submit: r.nonNegative(at[1], "submission_time"), Runtime: r.nonNegative(at[2], "duration"), GPUs: r.gpus(at[3], "num_gpu")}
			}
		} else if at, ok := indexesOf(ownColumns, header); ok {
			read = func(r *record) Job {
				j := Job{ID: r.fields[at[0]], Submit: r.nonNegative(at[1], "submit"), Runtime: r.nonNegative(at[3], "end") - r.nonNegative(at[2], "start"), GPUs: r.gpus(at[4], "gpus")}
				if j.Runtime < 0 {
					r.err = cmp.Or(r.err, errors.New("the end is before the start"))
				}
				return j
			}
		} else {
			return fmt.Errorf("the header must have the columns %s, or %s", strings.Join(itpColumns, ","), strings.Join(ownColumns, ","))
		}
		return nil
	}, func(fields []string) error {
		r := record{fields: fields}
		t.add(read(&r))
		return r.err
	})
}

func indexesOf(columns, header []string) (at []int, all bool) {
	for _, column := range columns {
		at = append(at, slices.IndexFunc(header, func(name string) bool { return strings.EqualFold(name, column) }))
	}
	return at, !slices.Contains(at, -1)
}

// eachRow passes on the header of some CSV and then its rows, with their fields trimmed. An error gets the number of its line.
func eachRow(text []byte, header, row func([]string) error) error {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comment, r.FieldsPerRecord, r.TrimLeadingSpace = '#', -1, true
	for columns := 0; ; {
		fields, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for i := range fields {
			fields[i] = strings.TrimSpace(fields[i])
		}
		switch {
		case strings.Join(fields, "") == "" || strings.HasPrefix(fields[0], ";"):
		case columns == 0:
			columns, err = len(fields), header(fields)
		case len(fields) != columns:
			err = fmt.Errorf("has %d fields, and the header has %d", len(fields), columns)
		default:
			err = row(fields)
		}
		if line, _ := r.FieldPos(0); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}
