// Package sandbox is the only owner of changes to sandboxes, their snapshots, templates and runs.
//
// Every front end calls the same methods, and the checks of team and role live
// here. Changes to one sandbox take turns under its lock. The database holds
// intent and is written first; Start compares it with what runs and what is stored,
// and finishes or undoes whatever a dead server left half done. Once a change has
// touched a VM it runs to its end, whether or not its caller waits.
//
// Some words have a meaning of their own here:
//
//   - An image is a saved VM in the store: a snapshot's, a pause's, a booted (warm) template's, or a
//     scratch one that is about to be cloned. Only pulls and builds deal in OCI images.
//   - A stint is one stretch of a sandbox being active, from a start or a resume to the end of that VM.
//   - A generation of a sandbox lasts until its processes are replaced, by a rollback or a boot from its disk.
//   - A door is a published port, and a visit is a request that it has let in.
//   - A hold keeps a sandbox from being idle.
//   - In a fleet, a sandbox is adrift while the object store has all of it and no node answers for it. A method
//     that is called on the wrong node gives a link.Detour, before it has changed anything.
package sandbox
