# Usage: sh compile_once.sh FOLDER COMPILER OPTIONS -c -o OBJECT SOURCE
#
# Verilator puts this before the C++ compiler, as OBJCACHE. Most of a small build is Verilator's own runtime library, so
# its objects are kept in FOLDER. Each is known by its preprocessed source, and the options that are not the
# preprocessor's.
set -euf
folder=$1
shift
options=
for word; do
    object=${source-}
    source=$word
    case $word in -[DI]*) ;; *) options="$options $word" ;; esac
done
case $source in */include/verilated*.cpp) ;; *) exec "$@" ;; esac

"$@" -E -P
kept=$folder/$(echo "$options" | cat - "$object" | cksum | tr ' ' -).o
[ ! -f "$kept" ] || exec cp "$kept" "$object"

"$@"
cp "$object" "$kept.$$"
mv "$kept.$$" "$kept"
