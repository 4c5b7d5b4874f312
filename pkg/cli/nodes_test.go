package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/holds"
)

func TestThousandsOfNodesFitOneScreen(t *testing.T) {
	var rooms []*roomReport
	for i := range 3000 {
		r := newRoom(fmt.Sprint("n", i), "gpu")
		r.Nodes, r.Total = 1, 8
		switch {
		case i == 7:
			r.Closed = 8
		case i%3 == 0:
			r.Used, r.Held, r.Free, r.Users["a"], r.Holders["b"] = 2, 4, 2, 2, 4
		default:
			r.Used, r.Users[fmt.Sprint("j", i)] = 8, 8
		}
		rooms = append(rooms, r)
	}
	var out strings.Builder
	c := nodesCommand{common: &common{IOStreams: genericiooptions.IOStreams{Out: &out}}, output: &output{}}
	if err := c.draw(rooms); err != nil {
		t.Fatal(err)
	}
	want := `NODE               ROOM       USED    HELD   FREE   GANGS
n0 and 999 more    ##====..   2000    4000   2000   b (4000 GPUs held), a (2000 GPUs)
n7                 xxxxxxxx   0       0      0      -
n1 and 1998 more   ########   15992   0      0      j1 (8 GPUs), j10 (8 GPUs), j100 (8 GPUs) and 1996 more

24000 gpu on 3000 nodes: 17992 used (#), 4000 held (=), 8 cordoned or not ready (x), 2000 free (.)
Lines that look alike are added up; -o wide shows each.
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestNoMarkSaysFreeForRoomThatIsPartlyTaken(t *testing.T) {
	if got := bar(&roomReport{Used: 0.1, Free: 7.9}, 2); got != "#..." {
		t.Errorf("drew %q", got)
	}
}

func TestAmountsAreExactFromMillicoresToExbibytes(t *testing.T) {
	for amount, want := range map[string]float64{"700m": 0.7, "1Ei": 1 << 60, "10P": 1e16} {
		node := framework.NewNodeInfo()
		node.SetNode(&v1.Node{Status: v1.NodeStatus{Allocatable: v1.ResourceList{"any": resource.MustParse(amount)}}})
		if got := (gauge{resource: "any", holds: &holds.Ledger{}}).measure(node).Total; got != want {
			t.Errorf("%s is measured as %g", amount, got)
		}
	}
}
