package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"github.com/drainstop/drainstop/charts"
)

// Values are the chart's settings, shaped like its values.yaml.
type Values map[string]any

// DefaultsFile returns the chart's values.yaml, with its comments.
func DefaultsFile() []byte { return embedded("values.yaml") }

// Defaults returns the chart's default values.
func Defaults() Values {
	values := Values{}
	if err := values.Merge(DefaultsFile()); err != nil {
		panic(err)
	}
	return values
}

func embedded(name string) []byte {
	data, err := charts.Files.ReadFile("drainstop/" + name)
	if err != nil {
		panic(err)
	}
	return data
}

// Merge lays a values file over v. As in Helm, maps merge, and null removes a key.
func (v Values) Merge(file []byte) error {
	var over map[string]any
	if err := yaml.Unmarshal(file, &over); err != nil {
		return fmt.Errorf("not a YAML map of values: %w", err)
	}
	merge(v, over)
	return nil
}

func merge(into, over map[string]any) {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		base, overMap := into[key].(map[string]any)
		switch {
		case value == nil:
			delete(into, key)
		case isMap && overMap:
			merge(base, inner)
		default:
			into[key] = value
		}
	}
}

// Set applies an argument of Helm's --set: a.b=1,c={x,y}, where a backslash escapes the
// next character. Indexes into lists aren't supported.
func (v Values) Set(argument string) error {
	for _, assignment := range split(argument, ',') {
		key, text, found := strings.Cut(assignment, "=")
		if !found || key == "" {
			return fmt.Errorf("%q is not key=value; write, for example, floors.ingress=20s", assignment)
		}
		if strings.Contains(key, "[") {
			return fmt.Errorf("%q has an index; set a whole list, as in key={a,b}, or use --values", key)
		}
		value := parseValue(text)
		for _, name := range slices.Backward(split(key, '.')) {
			value = map[string]any{unescape(name): value}
		}
		merge(v, value.(map[string]any))
	}
	return nil
}

func parseValue(text string) any {
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		list := []any{}
		if text != "{}" {
			for _, item := range split(text[1:len(text)-1], ',') {
				list = append(list, parseValue(item))
			}
		}
		return list
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(number, 10) == text {
		return number
	}
	switch text {
	case "true", "false":
		return text == "true"
	case "null":
		return nil
	}
	return unescape(text)
}

// split cuts text at each separator that is neither escaped nor within braces.
func split(text string, separator byte) []string {
	var parts []string
	start, depth := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '{':
			depth++
		case c == '}':
			depth--
		case c == separator && depth <= 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

func unescape(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func (v Values) validate() error {
	var schema spec.Schema
	if err := json.Unmarshal(embedded("values.schema.json"), &schema); err != nil {
		return err
	}
	var problems []string
	for _, err := range validate.NewSchemaValidator(&schema, nil, "", strfmt.Default).Validate(map[string]any(v)).Errors {
		problems = append(problems, plainly(err.Error()))
	}
	if len(problems) == 0 {
		return nil
	}
	slices.Sort(problems)
	return fmt.Errorf("%s; 'drainstop install --show-values' lists the values", strings.Join(problems, "; "))
}

// plainly rewords the validator's message, which is written for HTTP bodies.
func plainly(message string) string {
	message = strings.TrimPrefix(strings.Replace(message, " in body", "", 1), ".")
	if key, pattern, found := strings.Cut(message, " should match "); found && strings.Contains(pattern, "ms|s") {
		return key + ` is not a duration such as "30s"`
	}
	return strings.Replace(message, "is a forbidden property", "is not a value of the chart", 1)
}
