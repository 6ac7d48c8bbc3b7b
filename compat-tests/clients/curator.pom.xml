<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: it lists the jars of Curator's recipes. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>rookery</groupId>
    <artifactId>compat-tests</artifactId>
    <version>0</version>
    <relativePath>../pom.xml</relativePath>
  </parent>
  <artifactId>curator</artifactId>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.curator</groupId><artifactId>curator-x-discovery</artifactId><version>5.9.0</version></dependency>
  </dependencies>
</project>
