package democluster

import (
	"context"
	_ "embed" // For the fleet's manifest.
)

//go:embed fleet.yaml
var fleetWork string

// startFleetWork returns once all of it runs.
func (c *Cluster) startFleetWork(ctx context.Context) error {
	// A client-side apply would race with the controller that makes the same ServiceAccount.
	if _, err := c.Kubectl(ctx, fleetWork, "apply", "--server-side", "--filename=-"); err != nil {
		return err
	}
	for _, running := range [][]string{
		{"--namespace=vision", "job/pretrain", "--for=jsonpath={.status.ready}=4"},
		{"--namespace=speech", "job/finetune", "--for=jsonpath={.status.ready}=2"},
		{"--namespace=speech", "pod/notebook", "--for=condition=Ready"},
	} {
		if _, err := c.Kubectl(ctx, "", append([]string{"wait", "--timeout=2m"}, running...)...); err != nil {
			return err
		}
	}
	return nil
}
