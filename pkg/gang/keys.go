package gang

// KeyPrefix starts every label and annotation key that Muster reads.
const KeyPrefix = "muster.dev/"

// The keys with which users declare a gang.
const (
	KeyGang             = KeyPrefix + "gang"
	KeyMinCount         = KeyPrefix + "min-count"
	KeyWorkload         = KeyPrefix + "workload"
	KeyWorkloadTemplate = KeyPrefix + "workload-template"
)

// Keys lists every key.
var Keys = []string{KeyGang, KeyMinCount, KeyWorkload, KeyWorkloadTemplate}
