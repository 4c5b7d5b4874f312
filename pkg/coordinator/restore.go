package coordinator

import (
	"context"
)

// RestoreHolds finds room again for the pods that started drivers expect. Call it on the scheduling goroutine after
// Start and before the first cycle. It calls updateSnapshot first, if there is anything to plan.
func (c *Coordinator) RestoreHolds(ctx context.Context, updateSnapshot func() error) error {
	c.mu.Lock()
	drivers := c.machine.DriversToRestore()
	c.mu.Unlock()
	if len(drivers) == 0 {
		return nil
	}
	if err := updateSnapshot(); err != nil {
		return err
	}
	return c.views.RestoreHolds(ctx, c.config.Args, drivers, c.send)
}
