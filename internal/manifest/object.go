package manifest

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Object is one Kubernetes object, of any kind and API version.
type Object struct {
	schema.GroupVersionKind
	// Namespace is empty when the manifest leaves it open.
	Namespace, Name string

	document *Document
	node     *yaml.Node
	// path leads from the document's root to the object.
	path Path
}

// collect finds the objects at n. The items of a typed list, such as a DeploymentList,
// take their kind from it.
func (d *Document) collect(n *yaml.Node, path Path, list *Object) *Error {
	if is(n, yaml.SequenceNode) {
		for i, item := range resolve(n).Content {
			if err := d.collect(item, path.Index(i), list); err != nil {
				return err
			}
		}
		return nil
	}
	o := &Object{document: d, node: n, path: path}
	o.GroupVersionKind = schema.FromAPIVersionAndKind(scalar(n, "apiVersion"), scalar(n, "kind"))
	if o.Kind == "" && list != nil {
		o.GroupVersionKind = list.GroupVersion().WithKind(strings.TrimSuffix(list.Kind, "List"))
	}
	if o.Kind == "" {
		if o.Has("apiVersion") && o.Has("metadata") && o.Has("spec") {
			return d.errorAt(n.Line, "this object has no kind; add one, such as 'kind: Deployment'")
		}
		return nil
	}
	if key := repeatedHeader(resolve(n)); key != nil {
		return d.errorAt(key.Line, key.Value+" appears a second time, so one object would hide another; put a line with --- between them")
	}
	if items := lookup(n, "items"); strings.HasSuffix(o.Kind, "List") && items != nil {
		return d.collect(items, path.To("items"), o)
	}
	o.Namespace, o.Name = scalar(n, "metadata", "namespace"), scalar(n, "metadata", "name")
	if o.Name == "" {
		o.Name = scalar(n, "metadata", "generateName")
	}
	if strings.Contains(o.Name+o.Namespace, "{{") {
		return &Error{o.Position("metadata", "name"), unrendered}
	}
	d.Objects = append(d.Objects, o)
	return nil
}

func repeatedHeader(n *yaml.Node) *yaml.Node {
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		if key := n.Content[i]; key.Value == "apiVersion" || key.Value == "kind" {
			if seen[key.Value] {
				return key
			}
			seen[key.Value] = true
		}
	}
	return nil
}

// String names the object as kubectl does: "deployment/api".
func (o *Object) String() string { return Printable(strings.ToLower(o.Kind) + "/" + o.Name) }

// Printable quotes text from a manifest if a terminal would act on it.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Has reports whether the field is there and not null.
func (o *Object) Has(path ...string) bool {
	n := lookup(o.node, path...)
	return n != nil && n.Tag != "!!null"
}

// Text returns a field that holds a single value, and "" for any other.
func (o *Object) Text(path ...string) string { return scalar(o.node, path...) }

// Position returns where the field is or, if it is missing, the nearest field above it.
func (o *Object) Position(path ...string) Position {
	n, line := o.node, o.node.Line
	for _, step := range path {
		e := child(n, step)
		if e.value == nil {
			break
		}
		n, line = e.value, e.key.Line
	}
	return o.document.position(line)
}

// Errorf returns an error about one of the object's fields.
func (o *Object) Errorf(path Path, format string, args ...any) *Error {
	return &Error{o.Position(path...), o.String() + ": " + fmt.Sprintf(format, args...)}
}

// Decode reads the field at path as the API server would read it into a T. Fields that
// T lacks are ignored, and a missing field gives T's zero value.
func Decode[T any](o *Object, path ...string) (*T, *Error) {
	value := new(T)
	n := lookup(o.node, path...)
	if n == nil {
		return value, nil
	}
	err := kjson.Unmarshal(appendJSON(nil, n, false), value)
	if err == nil {
		return value, nil
	}
	accepts := func(data string) bool { return kjson.Unmarshal([]byte(data), new(T)) == nil }
	inner, problem := blame(n, "", "", accepts)
	field := Path(path).To(inner...)
	return nil, o.Errorf(field, "%s %s", Printable(field.String()), problem)
}

// blame finds the value that a type refuses, by offering it one branch at a time.
// Between them, before and after are the JSON that leads down to n.
func blame(n *yaml.Node, before, after string, accepts func(string) bool) (Path, string) {
	descend := func(step string, value *yaml.Node, before, after string) (Path, string) {
		if accepts(before + string(appendJSON(nil, value, false)) + after) {
			return nil, ""
		}
		path, problem := blame(resolve(value), before, after, accepts)
		return Path{step}.To(path...), problem
	}
	fits := func(value string) bool { return accepts(before + value + after) }
	found := string(appendJSON(nil, n, false))
	switch {
	case n.Kind == yaml.MappingNode:
		found = "a map"
		for _, e := range entries(n) {
			if !fits("{}") {
				break
			}
			if path, problem := descend(e.name(), e.value, before+"{"+string(appendString(nil, e.name()))+":", "}"+after); path != nil {
				return path, problem
			}
		}
	case n.Kind == yaml.SequenceNode:
		found = "a list"
		for i, item := range n.Content {
			if !fits("[]") {
				break
			}
			if path, problem := descend(strconv.Itoa(i), item, before+"[", "]"+after); path != nil {
				return path, problem
			}
		}
	case strings.Contains(n.Value, "{{"):
		return nil, "is " + Printable(found) + ": " + unrendered
	case strings.Contains(n.Value, "$"):
		return nil, "is " + Printable(found) + ", which looks like a variable; substitute it first"
	case found[0] != '"' && fits(strconv.Quote(n.Value)):
		return nil, fmt.Sprintf("is %s, and Kubernetes wants text there; write %q, with the quotes", Printable(n.Value), n.Value)
	case found[0] == '"' && n.Value != "null" && fits(n.Value):
		return nil, fmt.Sprintf("is %s, and Kubernetes wants no text there; write it without the quotes", Printable(found))
	}
	for _, kind := range [][2]string{{"{}", "a map"}, {"[]", "a list"}, {`"a"`, "text"}, {`"1Gi"`, "a quantity, such as 500m or 1Gi"}, {"1", "a whole number"}, {"true", "true or false"}} {
		if fits(kind[0]) {
			return nil, fmt.Sprintf("is %s, which Kubernetes refuses; it must be %s", Printable(found), kind[1])
		}
	}
	return nil, fmt.Sprintf("is %s, which Kubernetes refuses; correct it or remove it", Printable(found))
}
