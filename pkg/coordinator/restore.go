package coordinator

import (
	"context"
)

// RestoreHolds finds room again for the pods that started drivers expect. Call it on the scheduling goroutine after
// Start and before the first cycle. The snapshot must be up to date.
func (c *Coordinator) RestoreHolds(ctx context.Context) error {
	c.mu.Lock()
	drivers := c.machine.DriversToRestore()
	c.mu.Unlock()
	return c.views.RestoreHolds(ctx, c.config.Args, drivers, c.send)
}
