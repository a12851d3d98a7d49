package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// A filler gives every field a value of its own.
type filler struct {
	count int
	// From this depth on, values stay zero; 0 sets no limit.
	limit int
	// The types being filled, outermost first.
	path []reflect.Type
	// Make pointers, lists and maps, but leave zeros in them.
	zeros bool
}

func (f *filler) fill(v reflect.Value) {
	if f.limit > 0 && len(f.path) >= f.limit || v.Kind() == reflect.Struct && slices.Contains(f.path, v.Type()) {
		return
	}
	f.count++
	f.path = append(f.path, v.Type())
	defer func() { f.path = f.path[:len(f.path)-1] }()
	if text := f.specialJSON(special[v.Type()]); text != "" {
		if !f.zeros {
			check(json.Unmarshal([]byte(text), v.Addr().Interface()))
		}
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			f.fill(v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fill(v.Index(0))
		f.fill(v.Index(1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range 2 {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			f.fill(key)
			f.fill(value)
			v.SetMapIndex(key, value)
		}
	default:
		if !f.zeros {
			f.fillScalar(v)
		}
	}
}

func (f *filler) fillScalar(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprint("é<\"\xf0\x9f\x98", f.count)) // with a cut character
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int32:
		v.SetInt(int64(f.count * (f.count%2*2 - 1)))
	case reflect.Int64:
		v.SetInt(math.MaxInt64 - int64(f.count))
	}
}

func (f *filler) specialJSON(name string) string {
	moment := time.Unix(int64(f.count)*987654321%250e9-30e9, 120034000).UTC()
	choices := map[string][2]string{
		"time":        {moment.Format(`"` + time.RFC3339 + `"`), `"1970-01-01T00:00:00Z"`},
		"microtime":   {moment.Format(`"2006-01-02T15:04:05.000000Z"`), `"2024-02-29T23:59:59.000000Z"`},
		"quantity":    {`"1500m"`, `"2Gi"`},
		"intorstring": {`-8`, `"25%"`},
		"json":        {`{"f:a":{".":{}}}`, `{"b":[1,2.5,null,"c"]}`},
		"bytes":       {`"AP8+/w=="`, `"YWJj"`},
	}
	return choices[name][f.count%2]
}

// printSamples prints, one to a line, objects as the protobuf and the JSON of a server that has
// read them from its storage.
func printSamples() {
	fillers := []filler{{}, {zeros: true}}
	for limit := 1; limit <= 12; limit++ {
		fillers = append(fillers, filler{limit: limit})
	}
	out := json.NewEncoder(os.Stdout)
	for kind, t := range kinds() {
		for _, f := range fillers {
			filled, stored := reflect.New(t), reflect.New(t).Interface()
			f.fill(filled.Elem())
			check(stored.(message).Unmarshal(must(filled.Interface().(message).Marshal())))
			stored.(runtime.Object).GetObjectKind().SetGroupVersionKind(kind)
			if kind.Kind == "StatefulSet" {
				nameClaimTemplates(reflect.ValueOf(stored).Elem())
			}
			check(out.Encode(map[string]any{"json": stored, "protobuf": must(stored.(message).Marshal())}))
		}
	}
}

// nameClaimTemplates does what the server's conversion does; see constants.
func nameClaimTemplates(statefulSet reflect.Value) {
	for _, claim := range statefulSet.FieldByName("Spec").FieldByName("VolumeClaimTemplates").Seq2() {
		claim.FieldByName("APIVersion").SetString("v1")
		claim.FieldByName("Kind").SetString("PersistentVolumeClaim")
	}
}
