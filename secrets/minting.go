package secrets

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// harmlessSTS are all of STS's calls that return no credentials.
var harmlessSTS = []string{"GetCallerIdentity", "GetAccessKeyInfo", "DecodeAuthorizationMessage"}

// mintingActions are the other services' calls that are known to, by the action or the path that names them.
var mintingActions = map[string]*regexp.Regexp{
	"iam":                 regexp.MustCompile(`(?i)^(CreateAccessKey|(Create|Update)LoginProfile|(Create|Reset)ServiceSpecificCredential)$`),
	"ecr":                 regexp.MustCompile(`(?i)GetAuthorizationToken$`),
	"ecr-public":          regexp.MustCompile(`(?i)GetAuthorizationToken$`),
	"codeartifact":        regexp.MustCompile(`(?i)/authorization-token`),
	"cognito-identity":    regexp.MustCompile(`(?i)(GetCredentialsForIdentity|GetOpenIdToken\w*)$`),
	"eks-auth":            regexp.MustCompile(`(?i)/assume-role`),
	"lakeformation":       regexp.MustCompile(`(?i)GetTemporary\w+Credentials`),
	"redshift":            regexp.MustCompile(`(?i)^GetClusterCredentials`),
	"redshift-serverless": regexp.MustCompile(`(?i)GetCredentials$`),
	"s3":                  regexp.MustCompile(`(?i)^/v20180820/accessgrantsinstance/dataaccess`),
}

// mintingCall names the call if it is one that returns new credentials, and is otherwise "".
func mintingCall(r *http.Request, host, service string, body []byte) string {
	query, service := r.URL.Query(), strings.ToLower(service)
	actions := slices.Concat(query["Action"], r.Header.Values("X-Amz-Target"))
	// A server may split a form where this parser refuses to.
	form, _ := url.ParseQuery(strings.ReplaceAll(string(body[:min(len(body), maxForm)]), ";", "&"))
	for name, values := range form {
		if strings.EqualFold(name, "Action") {
			actions = append(actions, values...)
		}
	}
	switch {
	case service == "sts" || strings.HasPrefix(host, "sts.") && !strings.Contains(host, ".s3"):
		if len(actions) == 0 || len(body) > maxForm || slices.ContainsFunc(actions, func(action string) bool { return !slices.Contains(harmlessSTS, action) }) {
			return "this call to STS"
		}
	case service == "s3express" && query.Has("session"):
		return "CreateSession"
	case service == "iam" && (len(actions) == 0 || len(body) > maxForm):
		return "a call to IAM whose action cannot be read"
	case mintingActions[service] != nil:
		for _, action := range append(actions, r.URL.Path) {
			if found := mintingActions[service].FindString(strings.TrimSpace(action)); found != "" {
				return found
			}
		}
	}
	return ""
}

// maxForm is far above IAM's largest policy.
const maxForm = 1 << 20
