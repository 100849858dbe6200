// Package docs checks the manual against the product.
package docs

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	"github.com/drainstop/drainstop/internal/cli"
	"github.com/drainstop/drainstop/internal/policy"
)

// pages returns the text of each page, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, pattern := range []string{"*.md", "../README.md", "../examples/*.md", "../examples/*/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			all[path] = read(t, path)
		}
	}
	return all
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func blocks(language, text string) []string { return matches("(?s)```"+language+"\n(.*?)```", text) }

func TestLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages(t) {
		for _, link := range matches(`\]\(([^):]+)\)`, text) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(page), file)
			if file == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.ContainsFunc(matches(`(?m)^#+ (.*)$`, read(t, target)), func(heading string) bool {
				return strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s has no such heading", page, link)
			}
		}
	}
}

// With --help a command parses its flags and does nothing.
func TestCommandsParse(t *testing.T) {
	seen := 0
	for page, text := range pages(t) {
		script := strings.ReplaceAll(strings.Join(blocks("sh", text), ""), "\\\n", " ")
		for _, command := range matches(`(?m)(?:^|\| )drainstop ([^|#>\n]+)`, script) {
			var args []string
			for _, word := range matches(`((?:[^\s'"]|'[^']*'|"[^"]*")+)`, command) {
				args = append(args, strings.NewReplacer(`"`, "", `'`, "").Replace(word))
			}
			var out bytes.Buffer
			if seen++; cli.Run(t.Context(), genericiooptions.IOStreams{Out: &out, ErrOut: &out}, append(args, "--help")) != 0 {
				t.Errorf("%s: drainstop %s: %s", page, command, &out)
			}
		}
	}
	if seen < 10 {
		t.Errorf("found only %d commands", seen)
	}
}

func TestAnnotationsAreValid(t *testing.T) {
	pod := &corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}, {Name: "worker"}, {Name: "db-proxy"}}}
	seen := 0
	for page, text := range pages(t) {
		for _, block := range blocks("yaml", text) {
			var template corev1.PodTemplateSpec
			if err := yaml.Unmarshal([]byte(block), &template); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			seen += len(template.Annotations)
			if _, problems := policy.Parse(template.Annotations, pod); len(problems) > 0 {
				t.Errorf("%s: %v", page, problems)
			}
		}
	}
	if seen == 0 {
		t.Error("found no annotations")
	}
}

func TestReferenceHasEveryKey(t *testing.T) {
	documented := read(t, "reference.md")
	keys := matches(`= Prefix \+ "([a-z-]+)"`, read(t, "../internal/policy/keys.go"))
	for _, key := range keys {
		if !strings.Contains(documented, "`"+policy.Prefix+key+"`") {
			t.Errorf("reference.md lacks %s", key)
		}
	}
	if len(keys) == 0 {
		t.Error("found no keys")
	}
}
