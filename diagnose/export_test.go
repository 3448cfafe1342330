package diagnose

import (
	"context"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
)

// Snapshot returns what Run judges.
func Snapshot(c Config, ctx context.Context) (*snapshot.Snapshot, error) { //nolint:revive // it reads as a method
	collector, err := c.collect(ctx)
	collector.Close()
	return collector.Snapshot(), err
}
