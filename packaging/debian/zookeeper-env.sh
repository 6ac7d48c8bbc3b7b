# shellcheck shell=bash
# The service and the scripts in /usr/share/rookery/bin run this file first.

#SERVER_JVMFLAGS="-Djute.maxbuffer=8388608"
#ROOKERY_LOG=debug
#ROOKERY_LOG_FORMAT=json

# With reconfigEnabled=true the server rewrites its configuration, which it cannot do in /etc.
#ZOOCFG=/var/lib/rookery/zoo.cfg
