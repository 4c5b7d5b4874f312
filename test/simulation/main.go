// Command simulation runs a busy GPU cluster on a virtual clock, and compares
// Muster's reservations with none, and with first come, first served.
package main

import (
	"flag"
	"log"
	"os"
	"time"

	"muster.dev/muster/pkg/contention"
)

const clusterNodes = 64

var defaultBook = contention.Book{After: 5 * time.Minute, Patience: 30 * time.Minute, Limit: 2}

func main() {
	book := defaultBook
	flag.DurationVar(&book.After, "after", book.After, "how long a gang waits before it reserves")
	flag.DurationVar(&book.Patience, "patience", book.Patience, "how long a reservation lasts without gaining room")
	flag.IntVar(&book.Limit, "limit", book.Limit, "how many reservations there may be")
	jobs := flag.Int("jobs", 10_000, "jobs in each run")
	seeds := flag.Int("seeds", 5, "runs of each policy")
	svg := flag.String("plot", "", "write a plot to this SVG `file`")
	flag.Parse()
	log.SetFlags(0)
	if *jobs < 2 || *seeds < 1 || book.After <= 0 || book.Patience <= 0 {
		log.Fatal("-jobs must be at least 2, and -seeds, -after and -patience above zero")
	}

	repeat := func(name string, p policy, truthful bool) series {
		s := series{name: name}
		for seed := range *seeds {
			s.runs = append(s.runs, run(workload{clusterNodes, *jobs, truthful, uint64(seed)}, p))
		}
		return s
	}
	// Only reservations read what jobs declare.
	all := []series{
		repeat("No reservations", policy{}, true),
		repeat("First come, first served", policy{strict: true}, true),
		repeat("Muster, true runtimes", policy{book: book}, true),
		repeat("Muster, 80% undeclared", policy{book: book}, false),
	}
	writeTable(os.Stdout, all)
	if *svg != "" {
		if err := os.WriteFile(*svg, []byte(plot(all)), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
