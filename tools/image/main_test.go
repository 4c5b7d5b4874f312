package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

const root = "../.."

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", program, err, output)
	}
	return string(output)
}

// executable writes an ELF file that has only headers.
func executable(t *testing.T, machine elf.Machine, segment elf.ProgType) string {
	t.Helper()
	header := elf.Header64{Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	content := must(binary.Append(nil, binary.LittleEndian, header))
	content = must(binary.Append(content, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
	path := filepath.Join(t.TempDir(), "binary")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestImageHoldsOnlyASchedulerThatRuns(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the image's binary runs only on Linux")
	}
	dir := t.TempDir()
	run(t, "make", "-C", root, "image", "DIST="+dir, "REVISION=test")
	image := must(tarball.ImageFromPath(filepath.Join(dir, "muster-scheduler-"+runtime.GOARCH+".tar"), nil))
	config := must(image.ConfigFile())
	if config.OS != "linux" || config.Architecture != runtime.GOARCH || len(config.RootFS.DiffIDs) != 1 {
		t.Errorf("the image is for %s and has %d layers", config.Platform(), len(config.RootFS.DiffIDs))
	}

	files := tar.NewReader(mutate.Extract(image))
	file := must(files.Next())
	if "/"+file.Name != config.Config.Entrypoint[0] || file.Mode != 0o755 || file.Uid != 0 {
		t.Errorf("the image starts %q, and holds %s with mode %o and owner %d", config.Config.Entrypoint, file.Name, file.Mode, file.Uid)
	}
	extracted := filepath.Join(dir, file.Name)
	if err := os.WriteFile(extracted, must(io.ReadAll(files)), file.FileInfo().Mode()); err != nil {
		t.Fatal(err)
	}
	if other, err := files.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("the image also holds %v (%v)", other, err)
	}
	if libraries := must(must(elf.Open(extracted)).ImportedLibraries()); len(libraries) > 0 {
		t.Errorf("the binary needs %q", libraries)
	}
	if version := run(t, extracted, "--version"); !regexp.MustCompile(` v1\.\d+\.\d+\+muster\.test\n`).MatchString(version) {
		t.Errorf("--version says %q", version)
	}
}

func TestArchiveIsBothAnOCILayoutAndADockerArchive(t *testing.T) {
	dir := t.TempDir()
	archive := filepath.Join(dir, "image.tar")
	digest := must(pack(executable(t, elf.EM_AARCH64, elf.PT_LOAD), "example.com/team/muster:v1", archive))

	run(t, "tar", "-xf", archive, "-C", dir)
	index := must(layout.ImageIndexFromPath(dir))
	oci := must(index.Image(digest))
	docker := must(tarball.ImageFromPath(archive, new(must(name.NewTag("example.com/team/muster:v1")))))
	if err := errors.Join(validate.Index(index), validate.Image(docker)); err != nil {
		t.Error(err)
	}
	if must(oci.ConfigName()) != must(docker.ConfigName()) {
		t.Error("the two formats hold different images")
	}
	if kind, architecture := must(oci.MediaType()), must(oci.ConfigFile()).Architecture; kind != types.OCIManifestSchema1 || architecture != "arm64" {
		t.Errorf("got a %s for %s", kind, architecture)
	}
}

func TestImageRunsAsTheDockerfileSaysAndNotAsRoot(t *testing.T) {
	image := must(newImage(must(os.ReadFile(executable(t, elf.EM_X86_64, elf.PT_LOAD)))))
	config := must(image.ConfigFile()).Config
	if !regexp.MustCompile(`^[1-9]\d*:[1-9]\d*$`).MatchString(config.User) {
		t.Errorf("the user is %q", config.User)
	}
	want := fmt.Sprintf("USER %s\nENTRYPOINT %s\n", config.User, must(json.Marshal(config.Entrypoint)))
	if !bytes.HasSuffix(must(os.ReadFile(filepath.Join(root, "Dockerfile"))), []byte(want)) {
		t.Errorf("the Dockerfile does not end with:\n%s", want)
	}
}

func TestUnusableInputIsRefused(t *testing.T) {
	for says, input := range map[string]struct{ binary, tag string }{
		"linked dynamically":     {executable(t, elf.EM_X86_64, elf.PT_INTERP), program},
		"not for amd64 or arm64": {executable(t, elf.EM_MIPS, elf.PT_LOAD), program},
		"not a Linux executable": {"go.mod", program},
		"v1+muster":              {executable(t, elf.EM_X86_64, elf.PT_LOAD), program + ":v1+muster"},
	} {
		if _, err := pack(input.binary, input.tag, filepath.Join(t.TempDir(), "image.tar")); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
}
