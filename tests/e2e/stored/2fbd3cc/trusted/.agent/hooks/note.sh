echo ran > hook.log
