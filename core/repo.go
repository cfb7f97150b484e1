package core

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// GitHelper is the program that git runs for a URL that begins with emberbox::. It is installed as a link to emberbox.
const GitHelper = "git-remote-emberbox"

// CloneFailedPrefix begins the LastError of a sandbox whose clone failed. A failed build's begins with its code too.
const CloneFailedPrefix = string(GitFailed) + ": "

// maxRepoText bounds a repository's URL, and the name of a branch.
const maxRepoText = 1024

// Repo is the git checkout in which a sandbox works. The zero value is none.
type Repo struct {
	// Dir is the checkout's root, where commands start.
	Dir string `json:"dir,omitempty"`
	// URL is where it was cloned from. It is empty for a checkout that was uploaded.
	URL string `json:"url,omitempty"`
	// Branch is what was checked out at first. It is empty for a detached head.
	Branch string `json:"branch,omitempty"`
	// Commit is the commit that was brought in. It is empty until the clone has ended.
	Commit string `json:"commit,omitempty"`
}

// Check refuses a repository that a guest or an import has described, unless it is safe to store and to show.
func (r Repo) Check() error {
	if r == (Repo{}) {
		return nil
	}
	if !IsCommitID(r.Commit) {
		return Errorf(GitFailed, "the repository's commit is given as %.80q, which is no commit's id", r.Commit)
	}
	if dir, err := CleanPath(r.Dir); err != nil || dir != r.Dir {
		return Errorf(BadRequest, "the repository's directory must be a clean, absolute path, not %.80q", r.Dir)
	}
	for _, text := range []string{r.Dir, r.URL, r.Branch} {
		if len(text) > maxRepoText || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return Errorf(BadRequest, "%.80q is too long or is not plain text; rename it", text)
		}
	}
	return nil
}

// RepoSpec asks for a clone. It may be written as its URL alone.
type RepoSpec struct {
	URL string `json:"url"`
	// Branch is a branch or a tag. The default is the repository's own.
	Branch string `json:"branch,omitempty"`
	// Dir is where the clone goes. The default is CheckoutDir of the URL.
	Dir string `json:"dir,omitempty"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *RepoSpec) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &r.URL)
	}
	type fields RepoSpec
	return unmarshalStrictly(text, (*fields)(r))
}

var (
	sshAddress  = regexp.MustCompile(`^(?:ssh://git@([\w.-]+)/|git@([\w.-]+):/?)`)
	bareAddress = regexp.MustCompile(`^\w[\w-]*(\.[\w-]+)+(:\d+)?/`)
	commitID    = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	unfitInName = regexp.MustCompile(`[^\pL\pN_.-]+`)
)

// IsCommitID reports whether text is the whole id of a git object.
func IsCommitID(text string) bool { return commitID.MatchString(text) }

// LooksLikeRepoURL reports whether text is written as an address, in any of the forms that RepoSpec.Clean reads.
func LooksLikeRepoURL(text string) bool {
	text = strings.TrimSpace(text)
	return strings.Contains(text, "://") || sshAddress.MatchString(text) || bareAddress.MatchString(text)
}

// Clean rewrites the URL as git will get it, and returns a BadRequest for the first fault. An address for SSH
// becomes the one for HTTPS, since only that can have a key added to it. A #fragment names the branch.
func (r *RepoSpec) Clean() error {
	text, fragment, _ := strings.Cut(strings.TrimSpace(r.URL), "#")
	text = sshAddress.ReplaceAllString(text, "https://$1$2/")
	if bareAddress.MatchString(text) {
		text = "https://" + text
	}
	// No error repeats the URL, which may hold a password.
	u, err := url.Parse(text)
	switch {
	case len(text) > maxRepoText:
		return Errorf(BadRequest, "a repository's URL may have %d bytes at most, not %d", maxRepoText, len(text))
	case err != nil, u.Scheme != "https" && u.Scheme != "http", u.Hostname() == "", u.RawQuery != "":
		return Errorf(BadRequest, "the repository must be a URL such as https://git.example.com/acme/site, with no query; "+
			"only the command line can bring a directory, with --repo DIR")
	case u.User != nil:
		return Errorf(BadRequest, "the repository's URL holds a user or a password, which the sandbox could read; "+
			"leave that out, and give the sandbox a secret for the host")
	case strings.Trim(u.Path, "/") == "", strings.Contains(u.Path+"/", "/../"):
		return Errorf(BadRequest, "the repository's URL must have its path, as in https://git.example.com/acme/site")
	}
	r.URL = u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimRight(u.EscapedPath(), "/")
	r.Branch = strings.TrimSpace(r.Branch)
	if r.Branch != "" && fragment != "" && r.Branch != fragment {
		return Errorf(BadRequest, "the repository's URL and branch name different branches; keep one")
	}
	r.Branch = cmp.Or(r.Branch, fragment)
	isUnfit := func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }
	if len(r.Branch) > maxRepoText || strings.HasPrefix(r.Branch, "-") || strings.ContainsFunc(r.Branch, isUnfit) {
		return Errorf(BadRequest, "%.80q cannot be the name of a branch or a tag", r.Branch)
	}
	return r.cleanDir()
}

func (r *RepoSpec) cleanDir() error {
	if r.Dir = strings.TrimSpace(r.Dir); r.Dir == "" {
		return nil
	}
	dir, err := CleanPath(r.Dir)
	if err != nil || dir == "/" || len(dir) > maxRepoText || strings.ContainsFunc(dir, unicode.IsControl) {
		return Errorf(BadRequest, "the repository's dir must be an absolute path such as /srv/site, unlike %.80q", r.Dir)
	}
	r.Dir = dir
	return nil
}

// CheckoutDir returns where a repository goes in a sandbox, from the last part of its URL or its local path.
func CheckoutDir(source string) string {
	name := strings.TrimSuffix(path.Base(source), ".git")
	name = strings.Trim(unfitInName.ReplaceAllString(name, "-"), ".-")
	letters := []rune(name)
	name = string(letters[:min(len(letters), 60)])
	return path.Join(Workspace, cmp.Or(name, "repo"))
}
