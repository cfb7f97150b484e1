package filetree

// onlyPlain is no flag here. The one that follows no link would also leave a cloud drive's files unfetched.
const onlyPlain = 0
