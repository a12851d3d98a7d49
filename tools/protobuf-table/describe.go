package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"log"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
)

// A release is what one version of k8s.io/api says.
type release struct {
	Kinds    map[string]string // "apps/v1/Deployment" to its message
	Messages map[string]map[uint64]field
}

type field struct {
	Name string // in JSON; "." when inlined
	Type string
	// What JSON holds for a zero or missing value; the table's header explains the words.
	Empty string
}

type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// The types whose JSON is not an object of their fields.
var special = map[reflect.Type]string{
	reflect.TypeFor[meta.Time]():            "time",
	reflect.TypeFor[meta.MicroTime]():       "microtime",
	reflect.TypeFor[resource.Quantity]():    "quantity",
	reflect.TypeFor[intstr.IntOrString]():   "intorstring",
	reflect.TypeFor[runtime.RawExtension](): "json",
	reflect.TypeFor[meta.FieldsV1]():        "json",
	reflect.TypeFor[[]byte]():               "bytes",
}

// kinds lists the objects, leaving out lists and request options.
func kinds() map[schema.GroupVersionKind]reflect.Type {
	found := map[schema.GroupVersionKind]reflect.Type{
		meta.SchemeGroupVersion.WithKind("PartialObjectMetadata"): reflect.TypeFor[meta.PartialObjectMetadata](),
		{Version: "v1", Kind: "Status"}:                           reflect.TypeFor[meta.Status](),
	}
	for kind, t := range scheme.Scheme.AllKnownTypes() {
		if _, ok := reflect.New(t).Interface().(meta.Object); ok {
			found[kind] = t
		}
	}
	return found
}

func describe() release {
	r := release{map[string]string{}, map[string]map[uint64]field{}}
	for kind, t := range kinds() {
		r.Kinds[kind.GroupVersion().String()+"/"+kind.Kind] = r.typeName(t)
	}
	return r
}

// typeName names a type in the table, and describes the messages that it reaches.
func (r release) typeName(t reflect.Type) string {
	if name, ok := special[t]; ok {
		return name
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		log.Fatalf("%v writes its own JSON: add it to the special types, here and in the reader", t)
	}
	switch t.Kind() {
	case reflect.String, reflect.Bool:
		return t.Kind().String()
	case reflect.Int32, reflect.Int64:
		return "int"
	case reflect.Pointer:
		return r.typeName(t.Elem())
	case reflect.Map:
		return "{}" + r.typeName(t.Elem())
	case reflect.Slice:
		if _, wrapped := reflect.New(t).Interface().(message); wrapped && t.Elem().Kind() == reflect.String {
			return "strings"
		}
		return "[]" + r.typeName(t.Elem())
	case reflect.Struct:
		return r.messageName(t)
	}
	log.Fatalf("%v is a new sort of type: add it here and in the reader", t)
	return ""
}

func (r release) messageName(t reflect.Type) string {
	path := strings.Split(t.PkgPath(), "/")
	name := strings.Join(path[len(path)-2:], ".") + "." + t.Name()
	if _, seen := r.Messages[name]; seen {
		return name
	}
	fields := map[uint64]field{}
	r.Messages[name] = fields
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Type == reflect.TypeFor[meta.TypeMeta]() {
			continue // travels in the envelope
		}
		tag := strings.Split(f.Tag.Get("json"), ",")
		if tag[0] == "" && f.Anonymous {
			tag[0] = "."
		} else if tag[0] == "" {
			tag[0] = f.Name
		}
		if tag[0] == "-" || slices.Contains(tag[1:], "string") {
			log.Fatalf("%s.%s has a JSON tag that the reader does not know", name, f.Name)
		}
		fields[fieldNumber(t, i)] = field{tag[0], r.typeName(f.Type), whenEmpty(f.Type, tag[1:])}
	}
	return name
}

func whenEmpty(t reflect.Type, options []string) string {
	omitZero := slices.Contains(options, "omitzero")
	omit := omitZero || slices.Contains(options, "omitempty")
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[[]byte]() && omit:
		return "omit"
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
		if omit {
			return "optional"
		}
		return "null"
	case omitZero || omit && kind != reflect.Struct:
		return "omit"
	}
	return "keep"
}

// fieldNumber asks the marshaller, because some struct tags disagree with it: the number is that
// of the first record to change when the field is filled.
func fieldNumber(t reflect.Type, index int) uint64 {
	if f := t.Field(index); f.Type.Size() == 0 { // nothing to fill
		return must(strconv.ParseUint(strings.Split(f.Tag.Get("protobuf"), ",")[1], 10, 16))
	}
	value := reflect.New(t)
	before := must(value.Interface().(message).Marshal())
	(&filler{}).fill(value.Elem().Field(index))
	after := must(value.Interface().(message).Marshal())
	for len(after) > 0 {
		tag, size := binary.Uvarint(after)
		length, more := binary.Uvarint(after[size:])
		size += more
		if tag&7 == 2 {
			size += int(length)
		}
		if !bytes.HasPrefix(before, after[:size]) {
			return tag >> 3
		}
		before, after = before[size:], after[size:]
	}
	log.Fatalf("%v.%s is not sent as protobuf", t, t.Field(index).Name)
	return 0
}
