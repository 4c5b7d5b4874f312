package main

import (
	"context"
	"fmt"
	"strings"
)

const (
	indent    = "    "
	lineWidth = 88
)

// show prints a caption, and under it the pods of each Job as they are now.
func (r schedulerRun) show(ctx context.Context, caption string, jobs ...job) error {
	fmt.Printf("\n  %s\n", caption)
	for _, j := range jobs {
		pods, err := r.pods(ctx, j)
		if err != nil {
			return err
		}
		t := count(pods)
		fmt.Printf("%s%s  %-*s  %s\n", indent, j.name, large.size, t.bar(), t.summary())
	}
	return nil
}

// quote prints an Event about the Job.
func (r schedulerRun) quote(ctx context.Context, j job, reason string) error {
	event, err := r.event(ctx, j, reason)
	if err != nil {
		return err
	}
	printWrapped(fmt.Sprintf("Event on job/%s: %s: %s", event.Regarding.Name, event.Reason, event.Note))
	return nil
}

// bar draws one character for each pod.
func (t tally) bar() string {
	return strings.Repeat("✓", t.succeeded) + strings.Repeat("■", t.running) + strings.Repeat("·", t.unschedulable+t.other)
}

func (t tally) summary() string {
	var parts []string
	add := func(pods int, state string) {
		if pods > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", pods, state))
		}
	}
	add(t.succeeded, "finished")
	add(t.running, "running")
	add(t.unschedulable+t.other, "waiting")
	return strings.Join(parts, ", ")
}

func printWrapped(text string) {
	words := strings.Fields(text)
	line := indent + words[0]
	for _, word := range words[1:] {
		if len(line)+1+len(word) > lineWidth {
			fmt.Println(line)
			line = indent + " "
		}
		line += " " + word
	}
	fmt.Println(line)
}
