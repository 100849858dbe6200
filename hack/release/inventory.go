package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// inventory is what the linker recorded in the programs, so it has no module that only
// the tests use.
type inventory []program

type program struct {
	name string
	sum  [sha256.Size]byte
	*buildinfo.BuildInfo
}

func (r *release) inventory() (inventory, error) {
	var all inventory
	for _, p := range r.platforms {
		for _, file := range p.programs() {
			data, err := os.ReadFile(filepath.Join(r.dir(p), file))
			if err != nil {
				return nil, err
			}
			info, err := buildinfo.Read(bytes.NewReader(data))
			if err != nil {
				return nil, fmt.Errorf("%s for %s: %w", file, p, err)
			}
			all = append(all, program{p.String() + "/" + file, sha256.Sum256(data), info})
		}
	}
	return all, nil
}

func library(path, version string) cdx.Component {
	purl := "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")
	return cdx.Component{BOMRef: purl, PackageURL: purl, Type: cdx.ComponentTypeLibrary, Name: path, Version: version}
}

// sbom has no serial number and no time, which would differ between runs.
func (all inventory) sbom(version string) ([]byte, error) {
	root := library(module, version)
	root.Type, root.Licenses = cdx.ComponentTypeApplication, &cdx.Licenses{{License: &cdx.License{ID: "Apache-2.0"}}}
	var components []cdx.Component
	graph := []cdx.Dependency{{Ref: root.BOMRef, Dependencies: &[]string{}}}
	libraries := map[string]cdx.Component{}
	for _, p := range all {
		components = append(components, cdx.Component{
			BOMRef: p.name, Type: cdx.ComponentTypeApplication, Name: p.name, Version: version,
			Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", p.sum)}},
		})
		var needs []string
		link := func(c cdx.Component) { libraries[c.BOMRef], needs = c, append(needs, c.BOMRef) }
		link(library("stdlib", strings.TrimPrefix(p.GoVersion, "go")))
		for _, m := range p.Deps {
			link(library(m.Path, m.Version))
		}
		*graph[0].Dependencies = append(*graph[0].Dependencies, p.name)
		graph = append(graph, cdx.Dependency{Ref: p.name, Dependencies: &needs})
	}
	for _, ref := range slices.Sorted(maps.Keys(libraries)) {
		components = append(components, libraries[ref])
	}
	bom := cdx.NewBOM()
	bom.Metadata, bom.Components, bom.Dependencies = &cdx.Metadata{Component: &root}, &components, &graph
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_5)
	return out.Bytes(), err
}

var noticeFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)([.-](md|txt|mit|bsd|apache.*))?$`)

// notices gathers the licences of the linked modules, which ask to travel with a binary.
func (all inventory) notices() ([]byte, error) {
	paths := map[string]bool{}
	for _, p := range all {
		for _, m := range p.Deps {
			paths[m.Path] = true
		}
	}
	list := exec.Command("go", append([]string{"list", "-m", "-f", "{{.Path}} {{.Dir}}"}, slices.Sorted(maps.Keys(paths))...)...)
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("finding the modules' source: %w", err)
	}
	var out bytes.Buffer
	for line := range strings.Lines(string(listing)) {
		path, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("the source of %s: %w", path, err)
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeFile.MatchString(entry.Name()) {
				continue
			}
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&out, "==== %s: %s\n\n%s\n", path, entry.Name(), data)
		}
	}
	return out.Bytes(), nil
}
