package cli

import (
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

func (c *topCommand) print(reports []*topReport) error {
	if len(reports) == 0 {
		fmt.Fprintln(c.ErrOut, `No accelerators found. "kubectl muster nodes" and "kubectl muster shares" show other resources.`)
		return nil
	}
	t := c.newTable(c.Out, []string{"Namespace", "Accelerator", "In-use", "Held-idle", "Waited-for", "Waiting", "Longest-wait"})
	for _, r := range reports {
		show := func(amount float64) string { return quantity(v1.ResourceName(r.Name), amount) }
		for _, n := range r.Namespaces {
			longest := "-"
			if n.WaitingSince != nil {
				longest = age(n.WaitingSince.Time)
			}
			t.add(n.Name, r.Name, show(n.InUse), show(n.HeldIdle), show(n.WaitedFor), strconv.Itoa(n.Waiting), longest)
		}
	}
	if err := t.flush(); err != nil || c.noHeaders {
		return err
	}
	for i, r := range reports {
		if r.Cluster != nil {
			if i > 0 || slices.ContainsFunc(reports, func(r *topReport) bool { return len(r.Namespaces) > 0 }) {
				fmt.Fprintln(c.Out)
			}
			c.printFree(v1.ResourceName(r.Name), r.Cluster)
		}
	}
	return nil
}

func (c *topCommand) printFree(resource v1.ResourceName, u *clusterUse) {
	show := func(amount float64) string { return quantity(resource, amount) }
	free := fmt.Sprintf("%s of %s %s on %s", show(u.Free), show(u.Total), resource, gang.Quantify(u.Nodes, "node"))
	if u.Closed > 0 {
		free += fmt.Sprintf(", not counting %s on nodes that are cordoned or not ready", show(u.Closed))
	}
	field(c.Out, "Free", free)
	if u.Free == 0 {
		return
	}
	empty := "no node is empty"
	if u.WhollyFreeNodes > 0 {
		empty = show(u.Free-u.Fragmented) + " on " + gang.Quantify(u.WhollyFreeNodes, "empty node")
	}
	field(c.Out, "Fragmented", fmt.Sprintf("%.0f%%: %s on %s, and %s", 100*u.Fragmented/u.Free, withUnit(resource, u.Fragmented), gang.Quantify(u.PartlyFreeNodes, "partly used node"), empty))
	var largest []string
	for _, d := range u.Largest {
		largest = append(largest, fmt.Sprintf("%s in one %s (%s)", withUnit(resource, d.Free), d.Kind, d.Name))
	}
	field(c.Out, "At most", largest...)
}
