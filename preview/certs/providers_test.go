package certs

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const awsKeyID, awsSecret = "AKIDOFTHETESTS", "the-tests-own-aws-secret"

// issueThrough has both certificates issued by way of a provider's API, which must leave the zone as it was.
func issueThrough(in *install, p *pebble, provider, token string) {
	o := p.options
	o.DNSProvider, o.CloudflareToken, o.RFC2136Server, o.RFC2136Key = provider, token, "", ""
	m := in.start(o)
	in.serials(m, p.root)
	m.Close()
	if left := p.values(in.challengeName()); len(left) > 0 {
		in.Errorf("the TXT record is left as %q", left)
	}
	if leaks := logged.with(token); len(leaks) > 0 {
		in.Errorf("it logged %q", leaks)
	}
}

// handlerTransport answers requests in the process, whatever their host.
type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func TestACMEThroughAMockOfCloudflare(t *testing.T) {
	const token = "the-tests-own-cloudflare-token"
	in := newInstall(t)
	p := newPebble(in, quarter)
	type record struct{ ID, Type, Name, Content string }
	recordOf := func(value string) record {
		return record{value, "TXT", strings.TrimSuffix(in.challengeName(), "."), `"` + value + `"`}
	}
	api := http.NewServeMux()
	route := func(method, path string, result func(*http.Request) any) {
		api.HandleFunc(method+" api.cloudflare.com/client/v4/zones"+path, func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Authorization"); got != "Bearer "+token {
				t.Errorf("authorized as %q", got)
			}
			_ = json.NewEncoder(w).Encode(map[string]any{"result": result(r)}) // a recorder takes anything
		})
	}
	route("GET", "", func(*http.Request) any { return []record{{ID: "Z1", Name: testZone}} })
	route("POST", "/Z1/dns_records", func(r *http.Request) any {
		var added record
		if err := json.NewDecoder(r.Body).Decode(&added); err != nil {
			t.Error(err)
		}
		value := strings.Trim(added.Content, `"`)
		p.add(added.Name+"."+testZone+".", value)
		return recordOf(value)
	})
	route("GET", "/Z1/dns_records", func(r *http.Request) any { return []record{recordOf(r.FormValue("content.contains"))} })
	route("DELETE", "/Z1/dns_records/{id}", func(r *http.Request) any {
		p.remove(in.challengeName(), r.PathValue("id"))
		return recordOf(r.PathValue("id"))
	})
	http.DefaultClient.Transport = handlerTransport{api}
	t.Cleanup(func() { http.DefaultClient.Transport = nil })
	issueThrough(in, p, "Cloudflare", token)
}

func TestACMEThroughAMockOfRoute53(t *testing.T) {
	in := newInstall(t)
	p := newPebble(in, quarter)
	api := http.NewServeMux()
	route := func(method, path string, result func(*http.Request) string) {
		api.HandleFunc(method+" /2013-04-01/"+path, func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Authorization"); !strings.Contains(got, awsKeyID) {
				t.Errorf("authorized as %q", got)
			}
			fmt.Fprintf(w, "<Response>%s</Response>", result(r))
		})
	}
	const inSync = "<ChangeInfo><Id>/change/C1</Id><Status>INSYNC</Status></ChangeInfo>"
	route("GET", "change/C1", func(*http.Request) string { return inSync })
	route("GET", "hostedzonesbyname", func(*http.Request) string {
		return "<HostedZones><HostedZone><Id>/hostedzone/Z1</Id><Name>" + testZone + ".</Name></HostedZone></HostedZones>"
	})
	route("GET", "hostedzone/Z1/rrset", func(*http.Request) string {
		var values string
		for _, value := range p.values(in.challengeName()) {
			values += `<ResourceRecord><Value>"` + value + `"</Value></ResourceRecord>`
		}
		return "<ResourceRecordSets><ResourceRecordSet><Name>" + in.challengeName() + "</Name><Type>TXT</Type><ResourceRecords>" +
			values + "</ResourceRecords></ResourceRecordSet></ResourceRecordSets>"
	})
	route("POST", "hostedzone/Z1/rrset", func(r *http.Request) string {
		var request struct {
			Change struct {
				Action string
				Name   string   `xml:"ResourceRecordSet>Name"`
				Values []string `xml:"ResourceRecordSet>ResourceRecords>ResourceRecord>Value"`
			} `xml:"ChangeBatch>Changes>Change"`
		}
		if err := xml.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		var values []string
		for _, value := range request.Change.Values {
			if request.Change.Action != "DELETE" {
				values = append(values, strings.Trim(value, `"`))
			}
		}
		p.set(request.Change.Name, values)
		return inSync
	})
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_ENDPOINT_URL_ROUTE_53", server.URL)
	t.Setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false")
	issueThrough(in, p, "route53", awsSecret)
}

func TestABrokenAWSConfigurationIsAnError(t *testing.T) {
	t.Setenv("AWS_PROFILE", "absent")
	_, err := newProvider(t.Context(), Options{DNSProvider: "route53"})
	wantError(t, err, "check AWS_PROFILE")
}
