// Command image packs the scheduler into the image that the Dockerfile
// describes, with no container engine and no registry.
package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	program = "muster-scheduler"
	// A number, since runAsNonRoot cannot check a name.
	user = "65532:65532"
)

func main() {
	binary := flag.String("binary", "", "the static Linux `executable`")
	tag := flag.String("tag", program+":latest", "the image's `name`")
	output := flag.String("output", "", "the `archive` to write")
	flag.Parse()

	digest, err := pack(*binary, *tag, *output)
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Printf("%s holds %s@%s\n", *output, *tag, digest)
}

// pack writes the archive. It holds no times, so the same binary gives the same digest.
func pack(binary, reference, output string) (v1.Hash, error) {
	tag, err := name.NewTag(reference)
	if err != nil {
		return v1.Hash{}, err
	}
	content, err := os.ReadFile(binary)
	if err != nil {
		return v1.Hash{}, err
	}
	image, err := newImage(content)
	if err != nil {
		return v1.Hash{}, fmt.Errorf("%s: %w", binary, err)
	}
	if err := writeArchive(output, tag, image); err != nil {
		return v1.Hash{}, err
	}
	return image.Digest()
}

func newImage(binary []byte) (v1.Image, error) {
	architecture, err := architectureOf(binary)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{User: user, Entrypoint: []string{"/" + program}},
	})
	if err != nil {
		return nil, err
	}
	layer, err := newLayer(binary)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}

// architectureOf also refuses a binary that could not start in an image without libraries.
func architectureOf(binary []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return "", fmt.Errorf("not a Linux executable: %w", err)
	}
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("linked dynamically; build it with CGO_ENABLED=0")
	}
	switch file.Machine {
	case elf.EM_X86_64:
		return "amd64", nil
	case elf.EM_AARCH64:
		return "arm64", nil
	}
	return "", fmt.Errorf("built for %s, not for amd64 or arm64", file.Machine)
}

func newLayer(binary []byte) (v1.Layer, error) {
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	if err := errors.Join(addFile(w, program, 0o755, binary), w.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// writeArchive writes an OCI layout that also has the manifest.json of "docker
// save", since some programs read only the one and some only the other.
func writeArchive(output string, tag name.Tag, image v1.Image) error {
	dir, err := os.MkdirTemp("", "muster-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	index, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	err = index.AppendImage(image, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": tag.TagStr(),
		"io.containerd.image.name":          containerdName(tag),
	}))
	if err != nil {
		return err
	}
	manifest, err := dockerManifest(tag, image)
	if err != nil {
		return err
	}

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := errors.Join(addFile(w, "manifest.json", 0o644, manifest), addTree(w, dir), w.Close()); err != nil {
		return err
	}
	return os.WriteFile(output, archive.Bytes(), 0o644)
}

// containerdName is the name under which a kubelet looks for a loaded image.
func containerdName(tag name.Tag) string {
	if tag.RegistryStr() == name.DefaultRegistry {
		return "docker.io/" + tag.RepositoryStr() + ":" + tag.TagStr()
	}
	return tag.Name()
}

func dockerManifest(tag name.Tag, image v1.Image) ([]byte, error) {
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	path := func(blob v1.Descriptor) string { return "blobs/" + blob.Digest.Algorithm + "/" + blob.Digest.Hex }
	entry := tarball.Descriptor{Config: path(manifest.Config), RepoTags: []string{containerdName(tag)}}
	for _, layer := range manifest.Layers {
		entry.Layers = append(entry.Layers, path(layer))
	}
	return json.Marshal(tarball.Manifest{entry})
}

func addTree(w *tar.Writer, dir string) error {
	return filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		name := filepath.ToSlash(path[len(dir)+1:])
		if entry.IsDir() {
			return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return addFile(w, name, 0o644, content)
	})
}

func addFile(w *tar.Writer, name string, mode int64, content []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}
