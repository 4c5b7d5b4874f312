package placement

// maxSlots stands for "any number" of members that demand nothing.
const maxSlots = 1 << 20

// room holds the free quantities of each node.
type room [][]int64

func newRoom(nodes []Node) room {
	r := make(room, len(nodes))
	var all []int64
	for i, node := range nodes {
		if all == nil {
			all = make([]int64, 0, len(nodes)*len(node.Free))
		}
		all = append(all, node.Free...)
		r[i] = all[len(all)-len(node.Free):]
	}
	return r
}

// take uses up room for count members, or with a negative count gives it back.
func take(free, demand []int64, count int) {
	for d, amount := range demand {
		free[d] -= amount * int64(count)
	}
}

// Times returns how often a demand fits.
func Times(demand, free []int64) int {
	n := int64(maxSlots)
	for d, amount := range demand {
		if amount > 0 {
			if free[d] < amount {
				return 0
			}
			n = min(n, free[d]/amount)
		}
	}
	return int(n)
}

// fingerprint hashes a pair of indexes. A sum of fingerprints identifies a multiset of pairs, whatever
// their order.
func fingerprint(a, b int) uint64 {
	x := uint64(a+1)<<32 ^ uint64(b+1)
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
