<?xml version="1.0"?>
<!-- Hides the file of this name in Hadoop's test jars, whose settings would override a test's own. -->
<configuration/>
