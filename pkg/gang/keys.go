package gang

// KeyPrefix starts every label and annotation key that Muster reads.
const KeyPrefix = "muster.dev/"

// The keys with which users declare a gang.
const (
	KeyGang              = KeyPrefix + "gang"
	KeyMinCount          = KeyPrefix + "min-count"
	KeyWorkload          = KeyPrefix + "workload"
	KeyWorkloadTemplate  = KeyPrefix + "workload-template"
	KeyRole              = KeyPrefix + "role"
	KeyRoleMinCount      = KeyPrefix + "role-min-count"
	KeyRequiredTopology  = KeyPrefix + "required-topology"
	KeyPreferredTopology = KeyPrefix + "preferred-topology"
	KeyDisruption        = KeyPrefix + "disruption"
	KeyExpectedRuntime   = KeyPrefix + "expected-runtime"

	KeyRank                  = KeyPrefix + "rank"
	KeySegmentSize           = KeyPrefix + "segment-size"
	KeySegmentTopology       = KeyPrefix + "segment-topology"
	KeyRoleRequiredTopology  = KeyPrefix + "role-required-topology"
	KeyRolePreferredTopology = KeyPrefix + "role-preferred-topology"
	KeyTopologyWait          = KeyPrefix + "topology-wait"
)

// Keys lists every key.
var Keys = []string{
	KeyGang, KeyMinCount, KeyWorkload, KeyWorkloadTemplate, KeyRole, KeyRoleMinCount, KeyRequiredTopology, KeyPreferredTopology, KeyDisruption, KeyExpectedRuntime,
	KeyRank, KeySegmentSize, KeySegmentTopology, KeyRoleRequiredTopology, KeyRolePreferredTopology, KeyTopologyWait,
}
