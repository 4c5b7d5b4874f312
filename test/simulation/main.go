// Command simulation runs a busy GPU cluster on a virtual clock, and compares
// Muster's reservations with none, and with first come, first served.
package main

import (
	"flag"
	"log"
	"os"

	"muster.dev/muster/test/simcluster"
)

const clusterNodes = 64

var defaultReservation = simcluster.DefaultArgs().Reservation

func main() {
	reservation := defaultReservation
	flag.DurationVar(&reservation.After, "after", reservation.After, "how long a gang waits before it reserves")
	flag.DurationVar(&reservation.Patience, "patience", reservation.Patience, "how long a reservation lasts without gaining room")
	flag.IntVar(&reservation.Limit, "limit", reservation.Limit, "how many reservations there may be")
	jobs := flag.Int("jobs", 10_000, "jobs in each run")
	seeds := flag.Int("seeds", 5, "runs of each policy")
	svg := flag.String("plot", "", "write a plot to this SVG `file`")
	flag.Parse()
	log.SetFlags(0)
	if *jobs < 2 || *seeds < 1 || reservation.After <= 0 || reservation.Patience <= 0 {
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
		repeat("Muster, true runtimes", policy{reservation: reservation}, true),
		repeat("Muster, 80% undeclared", policy{reservation: reservation}, false),
	}
	writeTable(os.Stdout, all)
	if *svg != "" {
		if err := os.WriteFile(*svg, []byte(plot(all)), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
