// Sends one batch, shaped as the eBPF profiler's are, in each of OTLP's three ways, with the
// OpenTelemetry Collector's own encoder and gRPC client.
package main

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/pdata/pprofile/pprofileotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

var server, authorization = os.Getenv("SERVER"), "Bearer " + os.Getenv("TOKEN")

func main() {
	post("application/x-protobuf", must(batch("otlp.protobuf").MarshalProto()))
	post("application/json", must(batch("otlp.json").MarshalJSON()))

	scheme, address, _ := strings.Cut(server, "://")
	transport := insecure.NewCredentials()
	if scheme == "https" {
		transport = credentials.NewTLS(nil)
	}
	client := pprofileotlp.NewGRPCClient(must(grpc.NewClient(address, grpc.WithTransportCredentials(transport))))
	request := batch("otlp.grpc")
	_, err := client.Export(context.Background(), request)
	if status.Code(err) != codes.Unauthenticated || !strings.Contains(err.Error(), "asks for a token") {
		log.Fatalf("without a token: %v", err)
	}
	signed := metadata.AppendToOutgoingContext(context.Background(), "authorization", authorization)
	// The second is a retry, and must not count.
	for range 2 {
		reply := must(client.Export(signed, request, grpc.UseCompressor(gzip.Name)))
		if message := reply.PartialSuccess().ErrorMessage(); message != "" {
			log.Fatal(message)
		}
	}
}

func post(contentType string, body []byte) {
	request := must(http.NewRequest("POST", server+"/v1development/profiles", bytes.NewReader(body)))
	request.Header = http.Header{"Content-Type": {contentType}, "Authorization": {authorization}}
	reply := must(http.DefaultClient.Do(request))
	text := must(io.ReadAll(reply.Body))
	if reply.StatusCode != http.StatusOK || reply.Header.Get("Content-Type") != contentType {
		log.Fatalf("%s: %s %s", contentType, reply.Status, text)
	}
}

// At 20 Hz: three samples in slow_checkout, and one in a library with no symbols.
func batch(service string) pprofileotlp.ExportRequest {
	profiles := pprofile.NewProfiles()
	tables := profiles.Dictionary()
	text := func(text string) int32 { return must(pprofile.SetString(tables.StringTable(), text)) }
	attribute := func(key, value string) int32 {
		entry := tables.AttributeTable().AppendEmpty()
		entry.SetKeyStrindex(text(key))
		entry.Value().SetStr(value)
		return int32(tables.AttributeTable().Len() - 1)
	}
	text("")
	tables.AttributeTable().AppendEmpty()
	tables.FunctionTable().AppendEmpty()
	tables.LinkTable().AppendEmpty()
	tables.LocationTable().AppendEmpty()
	tables.MappingTable().AppendEmpty()
	tables.StackTable().AppendEmpty()

	for index, name := range []string{"main", "slow_checkout"} {
		tables.FunctionTable().AppendEmpty().SetNameStrindex(text(name))
		tables.LocationTable().AppendEmpty().Lines().AppendEmpty().SetFunctionIndex(int32(index + 1))
	}
	tables.MappingTable().AppendEmpty().SetFilenameStrindex(text("/usr/lib/libz.so.1"))
	native := tables.LocationTable().AppendEmpty()
	native.SetMappingIndex(1)
	native.SetAddress(0x4a10)
	native.AttributeIndices().Append(attribute("profile.frame.type", "native"))
	tables.StackTable().AppendEmpty().LocationIndices().Append(2, 1)
	tables.StackTable().AppendEmpty().LocationIndices().Append(3, 1)

	resource := profiles.ResourceProfiles().AppendEmpty()
	attributes := map[string]any{"service.name": service, "service.version": "1.4", "process.pid": 77}
	must(0, resource.Resource().Attributes().FromRaw(attributes))
	scope := resource.ScopeProfiles().AppendEmpty()
	scope.Scope().SetName("go.opentelemetry.io/ebpf-profiler")
	profile := scope.Profiles().AppendEmpty()
	profile.SetProfileID([16]byte{1})
	profile.SampleType().SetTypeStrindex(text("samples"))
	profile.SampleType().SetUnitStrindex(text("count"))
	profile.PeriodType().SetTypeStrindex(text("cpu"))
	profile.PeriodType().SetUnitStrindex(text("nanoseconds"))
	profile.SetPeriod(50_000_000)
	start := uint64(time.Now().Add(-5 * time.Second).UnixNano())
	profile.SetTime(pcommon.Timestamp(start))
	profile.SetDurationNano(5e9)
	for index, times := range [][]uint64{{start, start + 1e9, start + 2e9}, {start + 3e9}} {
		sample := profile.Samples().AppendEmpty()
		sample.SetStackIndex(int32(index + 1))
		sample.TimestampsUnixNano().Append(times...)
		sample.AttributeIndices().Append(attribute("thread.name", "worker"))
	}
	return pprofileotlp.NewExportRequestFromProfiles(profiles)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
