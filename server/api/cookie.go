package api

// SessionCookie is the name of the dashboard's cookie. Over HTTPS it has __Host- before it.
const SessionCookie = "emberbox_session"
