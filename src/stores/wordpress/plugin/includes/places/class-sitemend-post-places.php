<?php
/**
 * The places that belong to a post: its columns, its meta and its comments.
 *
 * @package sitemend
 */

/**
 * Each function returns null for a row that readers are not shown.
 */
final class Sitemend_Post_Places {
	/** The types of post that are no page, and whose content many pages show. */
	const SHARED_TYPES = array(
		'wp_block'         => 'synced pattern',
		'wp_navigation'    => 'navigation menu',
		'wp_template'      => 'template',
		'wp_template_part' => 'template part',
	);

	/**
	 * Opens the content of a post that has a page, whatever its status.
	 *
	 * @param int $id The post's number.
	 */
	public static function body( int $id ): ?Sitemend_Place {
		$cell = Sitemend_Cell::read( 'posts', 'post_content', 'ID', $id );
		if ( ! $cell || ! is_post_type_viewable( $cell->row->post_type ) ) {
			return null;
		}
		$place   = self::column_place( $cell, "body:$id", 'the content of ' . self::quoted( $id ), 'content' );
		$builder = Sitemend_Builders::unknown_builder( $id );

		$place->is_shared = false;
		if ( 'publish' !== $cell->row->post_status ) {
			$place->obstacle = "the post is not published (its status is {$cell->row->post_status})";
		} elseif ( $builder ) {
			$place->obstacle = "the post is made with $builder[0], which keeps its own copy of the text\nRepair it there.";
			$place->edit     = $builder[1] ?? $place->edit;
		}
		return $place;
	}

	/**
	 * Opens the content of a synced pattern, a navigation menu, a template or a template part.
	 *
	 * @param int $id The post's number.
	 */
	public static function content( int $id ): ?Sitemend_Place {
		$cell = Sitemend_Cell::read( 'posts', 'post_content', 'ID', $id );
		$type = $cell->row->post_type ?? '';
		if ( ! isset( self::SHARED_TYPES[ $type ] ) || ! self::is_public( $id ) || 'unsynced' === get_post_meta( $id, 'wp_pattern_sync_status', true ) ) {
			return null;
		}
		$is_template = 0 === strpos( $type, 'wp_template' );
		if ( $is_template && ! has_term( get_stylesheet(), 'wp_theme', $id ) ) {
			return null;
		}
		$place = self::column_place( $cell, "content:$id", 'the ' . self::SHARED_TYPES[ $type ] . ' ' . self::quoted( $id ), 'content' );
		if ( 'wp_block' !== $type ) {
			$name        = $is_template ? get_stylesheet() . '//' . $cell->row->post_name : $id;
			$place->edit = admin_url( "site-editor.php?postType=$type&postId=" . rawurlencode( (string) $name ) );
		}
		return $place;
	}

	/**
	 * Opens a post's title, or a menu item's label. Its slug is another column, and so stays.
	 *
	 * @param int $id The post's number.
	 */
	public static function title( int $id ): ?Sitemend_Place {
		return self::short_column( $id, 'title', 'data' );
	}

	/**
	 * Opens a post's excerpt, or an attachment's caption.
	 *
	 * @param int $id The post's number.
	 */
	public static function excerpt( int $id ): ?Sitemend_Place {
		return self::short_column( $id, 'excerpt', 'post' );
	}

	/**
	 * Opens one of the meta values that WordPress or Elementor is known to show.
	 *
	 * @param int $id The meta row's number.
	 */
	public static function meta( int $id ): ?Sitemend_Place {
		$place = self::meta_place( $id, 'meta' );
		$post  = $place->post ?? 0;
		switch ( $place->cell->row->meta_key ?? '' ) {
			case '_menu_item_url':
				list( $place->holds, $place->label ) = array( 'address', get_post_field( 'post_title', $post, 'raw' ) );
				return 'custom' === get_post_meta( $post, '_menu_item_type', true ) ? self::in_menu( $place ) : null;
			case '_wp_attachment_image_alt':
				list( $place->holds, $place->name ) = array( 'text', 'the alternative text of ' . self::quoted( $post ) );
				return $place;
			case 'footnotes':
				list( $place->paths, $place->name ) = array( '~/content$~', 'a footnote of ' . self::quoted( $post ) );
				$place->is_shared                   = false;
				return $place;
			case '_elementor_data':
				$place->paths        = Sitemend_Builders::ELEMENTOR_PATHS;
				$place->name         = "Elementor's data for " . self::quoted( $post );
				$place->edit         = admin_url( "post.php?post=$post&action=elementor" );
				$place->may_edit     = Sitemend_Builders::may_use_elementor( $post );
				$place->is_shared    = 'elementor_library' === get_post_type( $post );
				$place->clear_caches = static fn() => Sitemend_Builders::clear_elementor_caches( $post );
				return Sitemend_Builders::is_elementor( $post ) ? $place : null;
			default:
				return null;
		}
	}

	/**
	 * Opens a custom field. The caller must know that the post's page shows it: see `Sitemend_Shown_Fields`.
	 *
	 * @param int $id The meta row's number.
	 */
	public static function field( int $id ): ?Sitemend_Place {
		$place = self::meta_place( $id, 'field' );
		if ( $place ) {
			$key              = $place->cell->row->meta_key;
			$place->name      = "the custom field \"$key\" of " . self::quoted( $place->post );
			$place->paths     = '~~';
			$place->is_shared = false;
			$place->may_edit  = current_user_can( 'edit_post_meta', $place->post, $key );
			$place->sanitize  = static fn( string $raw ) => self::sanitized_field( $place->post, $key, $raw );
			if ( ! $place->may_edit && current_user_can( 'edit_post', $place->post ) ) {
				$place->obstacle = "the field is private to the plugin or theme that keeps it\nRepair it there.";
			}
		}
		return $place;
	}

	/**
	 * Opens an approved comment.
	 *
	 * @param int $id The comment's number.
	 */
	public static function comment( int $id ): ?Sitemend_Place {
		$cell = Sitemend_Cell::read( 'comments', 'comment_content', 'comment_ID', $id );
		if ( ! $cell || '1' !== (string) $cell->row->comment_approved || ! self::is_public( (int) $cell->row->comment_post_ID ) ) {
			return null;
		}
		$post = (int) $cell->row->comment_post_ID;
		return new Sitemend_Place(
			array(
				'id'           => "comment:$id",
				'name'         => 'a comment on ' . self::quoted( $post ),
				'edit'         => admin_url( "comment.php?action=editcomment&c=$id" ),
				'may_edit'     => current_user_can( 'edit_comment', $id ),
				'cell'         => $cell,
				'is_shared'    => false,
				'holds'        => 'comment',
				'condition'    => "comment_approved = '1'",
				'untouchable'  => array( 'date' => $cell->row->comment_date_gmt ),
				'clear_caches' => static function () use ( $id, $post ) {
					clean_comment_cache( $id );
					Sitemend_Place::announce( $post );
				},
			)
		);
	}

	/**
	 * Returns what a field's sanitizer makes of a value. That of a serialized one cannot be asked without unpacking it.
	 *
	 * @param int    $post The post's number.
	 * @param string $key  The field's name.
	 * @param string $raw  The value as it would be stored.
	 * @return mixed
	 */
	private static function sanitized_field( int $post, string $key, string $raw ) {
		$type = get_post_type( $post );
		if ( is_serialized( $raw ) ) {
			return has_filter( "sanitize_post_meta_$key" ) || has_filter( "sanitize_post_meta_{$key}_for_$type" ) ? null : $raw;
		}
		return sanitize_meta( $key, $raw, 'post', $type );
	}

	/**
	 * Whether readers can be shown the post. An attachment has the status of the post that it was uploaded to.
	 *
	 * @param int $id The post's number.
	 */
	private static function is_public( int $id ): bool {
		return $id > 0 && 'publish' === get_post_status( $id ) && '' === get_post_field( 'post_password', $id, 'raw' );
	}

	/**
	 * Opens a post's title or its excerpt.
	 *
	 * @param int    $id    The post's number.
	 * @param string $kind  Which of the two.
	 * @param string $holds The HTML that it may have.
	 */
	private static function short_column( int $id, string $kind, string $holds ): ?Sitemend_Place {
		$cell = Sitemend_Cell::read( 'posts', "post_$kind", 'ID', $id );
		$type = $cell->row->post_type ?? '';
		if ( ! self::is_public( $id ) || ( 'nav_menu_item' !== $type && ! is_post_type_viewable( $type ) ) ) {
			return null;
		}
		$what  = 'attachment' === $type && 'excerpt' === $kind ? 'caption' : $kind;
		$place = self::column_place( $cell, "$kind:$id", "the $what of " . self::quoted( $id ), $holds );
		unset( $place->untouchable[ $kind ] );
		if ( 'nav_menu_item' === $type ) {
			return self::in_menu( $place );
		}
		$place->page = 'attachment' === $type ? null : (string) get_permalink( $id );
		return $place;
	}

	/**
	 * Makes the place for a column of the posts table.
	 *
	 * @param Sitemend_Cell $cell  The cell.
	 * @param string        $id    The place's id.
	 * @param string        $name  Its name.
	 * @param string        $holds The HTML that it may have.
	 */
	private static function column_place( Sitemend_Cell $cell, string $id, string $name, string $holds ): Sitemend_Place {
		$row   = $cell->row;
		$place = self::post_place( (int) $row->ID, $cell, $id, $name );

		$place->holds       = $holds;
		$place->condition   = 'attachment' === $row->post_type ? "post_status = 'inherit'" : "post_status = 'publish'";
		$place->untouchable = array(
			'status'   => $row->post_status,
			'title'    => $row->post_title,
			'slug'     => $row->post_name,
			'date'     => $row->post_date_gmt,
			'modified' => $row->post_modified_gmt,
		);
		return $place;
	}

	/**
	 * Makes the place for a meta row.
	 *
	 * @param int    $id   The row's number.
	 * @param string $kind The start of the place's id.
	 */
	private static function meta_place( int $id, string $kind ): ?Sitemend_Place {
		$cell = Sitemend_Cell::read( 'postmeta', 'meta_value', 'meta_id', $id );
		$post = (int) ( $cell->row->post_id ?? 0 );
		return self::is_public( $post ) ? self::post_place( $post, $cell, "$kind:$id", '' ) : null;
	}

	/**
	 * Makes a place that whoever may edit the post may edit.
	 *
	 * @param int           $post The post's number.
	 * @param Sitemend_Cell $cell The cell.
	 * @param string        $id   The place's id.
	 * @param string        $name Its name.
	 */
	private static function post_place( int $post, Sitemend_Cell $cell, string $id, string $name ): Sitemend_Place {
		return new Sitemend_Place(
			array(
				'id'           => $id,
				'name'         => $name,
				'edit'         => admin_url( "post.php?post=$post&action=edit" ),
				'may_edit'     => current_user_can( 'edit_post', $post ),
				'cell'         => $cell,
				'post'         => $post,
				'clear_caches' => static fn() => null,
			)
		);
	}

	/**
	 * Names a menu item's place after its menu.
	 *
	 * @param Sitemend_Place $place A place of the item.
	 */
	private static function in_menu( Sitemend_Place $place ): ?Sitemend_Place {
		$menus = get_the_terms( $place->post, 'nav_menu' );
		if ( ! is_array( $menus ) ) {
			return null;
		}
		$place->name     = 'the menu "' . wp_specialchars_decode( $menus[0]->name ) . '"';
		$place->edit     = admin_url( "nav-menus.php?action=edit&menu={$menus[0]->term_id}" );
		$place->may_edit = current_user_can( 'edit_theme_options' );
		return $place;
	}

	/**
	 * Returns a post's title in quotes.
	 *
	 * @param int $id The post's number.
	 */
	private static function quoted( int $id ): string {
		return '"' . wp_html_excerpt( html_entity_decode( get_post_field( 'post_title', $id, 'raw' ) ), 60, '…' ) . '"';
	}
}
