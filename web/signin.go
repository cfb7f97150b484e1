package web

import (
	"strings"

	"emberbox/accounts"
	"emberbox/server/edge"
	"emberbox/web/view"
	"emberbox/web/view/teamview"
)

// signInPages serve signing in and out, joining a team, and a person's own account.
type signInPages struct {
	site     site
	accounts *accounts.Service
}

func (p signInPages) home(r *request) error {
	memberships, err := p.accounts.Memberships(r.ctx, p.site.session(r.raw))
	if err != nil {
		return r.goTo("/login", nil)
	}
	return r.goTo(view.TeamHome(memberships[0].Team), nil)
}

func loginPage(r *request) error { return r.render(teamview.Login(r.Page), nil) }

func (p signInPages) typedLogin(r *request) accounts.Login {
	return accounts.Login{
		Email:    r.text("email"),
		Password: r.exact("password"),
		Name:     r.text("name"),
		From:     edge.ClientAddress(r.raw, p.site.Site.BehindProxy),
		Local:    isLocal(r.raw),
	}
}

func (p signInPages) login(r *request) error {
	session, err := p.accounts.SignIn(r.ctx, p.typedLogin(r))
	if err != nil {
		return err
	}
	p.site.keepSession(r, session)
	// A link must not lead from here to another site.
	if next := r.text("next"); strings.HasPrefix(next, view.Root) && !strings.ContainsAny(next, "\r\n") {
		return r.goTo(next, nil)
	}
	return r.goTo("/", nil)
}

func (p signInPages) logout(r *request) error {
	p.site.keepSession(r, "")
	return r.goTo("/login", p.accounts.SignOut(r.ctx, p.site.session(r.raw)))
}

func (p signInPages) joinPage(r *request) error {
	invitation, err := p.accounts.Invitation(r.ctx, r.text("token"))
	if err != nil {
		return err
	}
	// Somebody who is signed in is spared typing their address.
	email := invitation.Email
	if memberships, _ := p.accounts.Memberships(r.ctx, p.site.session(r.raw)); len(memberships) > 0 && email == "" {
		email = memberships[0].User.Email
	}
	return r.render(teamview.Join(r.Page, invitation, email), nil)
}

func (p signInPages) join(r *request) error {
	invitation, session, err := p.accounts.Join(r.ctx, r.text("token"), p.typedLogin(r))
	if err != nil {
		return err
	}
	p.site.keepSession(r, session)
	return r.goTo(view.TeamHome(invitation.Team), nil)
}

func accountPage(r *request) error { return r.render(teamview.Account(r.Page), nil) }

func (p signInPages) rename(r *request) error {
	return r.done(p.accounts.Rename(r.ctx, r.Member().User, r.text("name")), "Saved.")
}

func (p signInPages) changePassword(r *request) error {
	login := p.typedLogin(r)
	login.Email = r.Member().User.Email
	session, err := p.accounts.ChangePassword(r.ctx, login, r.exact("new_password"))
	if err != nil {
		return err
	}
	p.site.keepSession(r, session)
	return r.done(nil, "Password changed. Your other sessions have ended.")
}
