"""Every change that slicerun makes to another library's names. table.json lists them.

A row has these fields, which the launcher reads too:

name        what the user sees, and gives to --skip-repairs
package     the distribution with the fault, or `python`
since       its first release that the row is for; `before` is the first that needs it no more
when        the kind of task that gets it; see `installer.enable`
needed_by   set if slicerun itself rests on the row; it then goes unmentioned unless it fails
module      the row is installed as soon as this module has been imported
function    gets a `Patch` and that module; the name starts at this package's parent
fault       one sentence on what goes wrong without it
"""
