package democluster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// LinkPrograms puts a kubectl and a helm in a directory.
func (c *Cluster) LinkPrograms(ctx context.Context, dir string) error {
	for name, find := range map[string]func(context.Context) (string, error){"kubectl": c.KubectlPath, "helm": c.HelmPath} {
		path, err := find(ctx)
		if err != nil {
			return err
		}
		if err := Link(path, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// Link makes path a symbolic link to target, in place of one from an earlier run.
func Link(target, path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(target, path)
}
